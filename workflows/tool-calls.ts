import { condition } from '@temporalio/workflow';
import type { ChangeStatus } from '../protocol/change';
import type { CallState, ChangeSummary, PlannedCall } from '../protocol/steps';
import { causeOf } from './failures';
import type { Run } from './run';
import { awaitSubagent } from './subagent';
import type { Turn } from './turn';

export interface CallProgress {
  /** How many calls have ended. */
  done: number;
  uncertain?: boolean;
  /** The toolsets in which an action has failed. */
  broken: string[];
  lookedAhead?: boolean;
}

/** Keeps a workflow task well below Temporal's limits on its size and on pending activities. */
const MOST_AT_ONCE = 100;

/** Runs a step's calls: neighbouring reads together, the rest in order. Results go to the store. */
export async function runCalls(run: Run, turn: Turn, calls: PlannedCall[]): Promise<'done' | 'deferred'> {
  const { activities, desk } = run;
  const progress = (turn.progress ??= { done: 0, broken: [] });

  for (const batch of batches(calls.slice(progress.done))) {
    await run.continueAsNewIfDue();
    const ends = await Promise.all(batch.map(runCall));
    if (ends.some(({ state }) => state === 'deferred')) return 'deferred';
    progress.done += batch.length;
  }
  turn.progress = undefined;
  return 'done';

  async function runCall(call: PlannedCall): Promise<CallState> {
    // A call may rest on a write of unknown outcome, or on an action that failed.
    const skipped = (progress.uncertain && call.effect !== 'read') || progress.broken.includes(call.tool);
    const end: CallState = skipped ? { state: 'done' } : await seeThrough(call);
    if (end.state === 'deferred') return end;
    progress.uncertain ||= end.state === 'uncertain';
    if (call.chained && !skipped && !('result' in end)) progress.broken.push(call.tool);
    desk.finish(call, end.state === 'uncertain');
    return end;
  }

  async function seeThrough(call: PlannedCall): Promise<CallState> {
    const attempt = (activity: Promise<CallState>): Promise<CallState> =>
      activity.catch((error) => activities.giveUp(turn, call, causeOf(error)));
    const runTool = (hurried?: boolean): Promise<CallState> =>
      attempt(activities.runTool(turn, call, hurried));

    const staged = desk.changeFor(call);
    let now: CallState = staged ? { state: 'staged', change: staged } : { state: 'clear' };
    if (!staged && call.asks !== 'never') now = await attempt(activities.stage(turn, call));
    if (now.state === 'clear') now = await runTool();

    // Applying a change stages it afresh if the facts have moved, hence the loop.
    while (now.state === 'staged') {
      const status = await awaitDecision(desk.track(now.change, call), call);
      if (status === 'pending') return { state: 'deferred' };
      now = status === 'approved' ? await runTool() : { state: 'done', error: status };
    }
    if (now.state !== 'delegated') return now;
    desk.finish(call);
    return awaitSubagent(run, now, runTool);
  }

  /** Returns `pending` if another turn is waiting. */
  async function awaitDecision(change: ChangeSummary, call: PlannedCall): Promise<ChangeStatus> {
    await stageAhead(call);
    // After a reset, this turn may be one that has ended already.
    if (change.deferred && !turn.decided) return 'pending';
    while (change.status === 'pending' && !run.hasTurnWaiting()) {
      await condition(() => change.status !== 'pending' || run.needsAttention());
      await run.continueAsNewIfDue();
    }
    return change.status;
  }

  /** Stages the step's later calls too, so that the approver sees them together and decides in any order. */
  async function stageAhead(waiting: PlannedCall): Promise<void> {
    if (progress.lookedAhead) return;
    progress.lookedAhead = true;
    for (const call of calls.slice(calls.indexOf(waiting) + 1).slice(0, MOST_AT_ONCE)) {
      // A link in a chain means nothing once the chain is broken, so it waits for its turn.
      if (call.asks === 'never' || call.chained || desk.changeFor(call)) continue;
      // A call that cannot be staged yet gets its real chance once those before it have run.
      const ahead = await activities.stage(turn, call, { ahead: true }).catch(causeOf);
      if ('change' in ahead) desk.track(ahead.change, call);
    }
  }
}

function batches(calls: PlannedCall[]): PlannedCall[][] {
  const isFree = (call: PlannedCall): boolean =>
    call.effect === 'read' && call.asks === 'never' && !call.chained;
  const all: PlannedCall[][] = [];
  for (const call of calls) {
    const last = all.at(-1);
    if (last && last.length < MOST_AT_ONCE && isFree(last[0]!) && isFree(call)) last.push(call);
    else all.push([call]);
  }
  return all;
}
