import { condition } from '@temporalio/workflow';
import type { CallState, PlannedCall } from '../protocol/steps';
import { causeOf } from './failures';
import type { Run } from './run';
import type { Turn } from './turn';

/** Runs a step's calls: neighbouring reads together, the rest in order. Results go to the store. */
export async function runCalls(run: Run, turn: Turn, calls: PlannedCall[]): Promise<'done' | 'deferred'> {
  const { activities, desk } = run;
  let uncertain = false;
  let lookedAhead = false;

  for (const batch of batches(calls)) {
    // Writes that follow one of unknown outcome may rest on it.
    if (uncertain && batch[0]!.effect !== 'read') continue;
    const ends = await Promise.all(batch.map(runCall));
    if (ends.includes('deferred')) return 'deferred';
    uncertain ||= ends.includes('uncertain');
  }
  return 'done';

  async function runCall(call: PlannedCall): Promise<CallState['state'] | 'deferred'> {
    const attempt = (activity: Promise<CallState>): Promise<CallState> =>
      activity.catch((error) => activities.giveUp(turn, call, causeOf(error)));

    const staged = desk.changeFor(call);
    let now: CallState = staged ? { state: 'staged', change: staged } : { state: 'clear' };
    if (!staged && call.asks !== 'never') now = await attempt(activities.stage(turn, call));

    // Applying a change stages it afresh if the facts have moved, hence the loop.
    while (now.state === 'clear' || now.state === 'staged') {
      if (now.state === 'staged') {
        const change = desk.track(now.change, call);
        await stageAhead(call);
        while (change.status === 'pending') {
          await condition(() => change.status !== 'pending' || run.needsAttention());
          await run.continueAsNewIfDue();
          if (change.status === 'pending' && run.hasTurnWaiting()) return 'deferred';
        }
        if (change.status !== 'approved') break;
      }
      now = await attempt(activities.runTool(turn, call));
    }
    desk.finish(call, now.state === 'uncertain');
    return now.state;
  }

  /** Stages the step's later calls too, so that the approver sees them together and decides in any order. */
  async function stageAhead(waiting: PlannedCall): Promise<void> {
    if (lookedAhead) return;
    lookedAhead = true;
    for (const call of calls.slice(calls.indexOf(waiting) + 1)) {
      if (call.asks === 'never' || desk.changeFor(call)) continue;
      // A call that cannot be staged yet gets its real chance once those before it have run.
      const ahead = await activities.stage(turn, call, { ahead: true }).catch(causeOf);
      if ('change' in ahead) desk.track(ahead.change, call);
    }
  }
}

/** Keeps a workflow task well below Temporal's limits on its size and on pending activities. */
const MOST_AT_ONCE = 100;

function batches(calls: PlannedCall[]): PlannedCall[][] {
  const isFree = (call: PlannedCall): boolean => call.effect === 'read' && call.asks === 'never';
  const all: PlannedCall[][] = [];
  for (const call of calls) {
    const last = all.at(-1);
    if (last && last.length < MOST_AT_ONCE && isFree(last[0]!) && isFree(call)) last.push(call);
    else all.push([call]);
  }
  return all;
}
