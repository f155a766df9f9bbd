import { condition } from '@temporalio/workflow';
import type { TurnResult } from '../protocol/turn';
import { Run, type RunInput } from './run';
import { runTurn } from './turn';

/** One conversation. It takes a turn for each message and each late decision, and closes when idle. */
export async function conversation(input: RunInput): Promise<TurnResult | undefined> {
  const run = new Run(input);
  await run.open();
  // Decisions and notices never wait for Claude, nor for each other.
  return Promise.race([takeTurns(run), run.desk.work(), run.notifier.work(), run.display.work()]);
}

async function takeTurns(run: Run): Promise<TurnResult | undefined> {
  for (;;) {
    await run.continueAsNewIfDue();
    run.turn ??= run.desk.nextTurn() ?? run.inbox.nextTurn();
    if (run.turn) {
      await runTurn(run, run.turn);
      continue;
    }

    await condition(() => run.needsAttention() || run.isSettled());
    if (run.needsAttention()) continue;
    const stirred = (): boolean => run.needsAttention() || !run.isSettled();
    if (run.idleMs > 0) await condition(stirred, run.idleMs, { summary: 'Idle' });
    // Nothing is awaited between this check and the close, so no signal can slip through.
    if (stirred()) continue;
    run.display.show();
    return run.result;
  }
}
