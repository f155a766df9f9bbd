import retry from 'p-retry';
import { messageOf } from '../../protocol/errors';
import { NOTES } from '../../protocol/notes';
import type { CallState, Effect } from '../../protocol/steps';
import { NOTIFY_SIGNAL } from '../../protocol/wire';
import type { Records } from '../../store/store';
import type { Runtime } from '../runtime';
import { wake } from '../wake';
import { isNamed, isRefusal, wordsFor, type Invocation } from './invocation';
import { conclude, standingOf, type Call } from './ledger';
import { hasNotices } from './on-change';
import { errorResult, toResult } from './results';

export interface Execution {
  invocation: Invocation;
  effect: Effect;
  state: unknown;
  /** Whether an earlier attempt had claimed the call, and so may have had an effect. */
  repeated: boolean;
}

/** Goes on after a time-out or a cancellation, so that a late result is still put on record. */
export async function execute(
  runtime: Runtime,
  call: Call,
  { invocation, effect, state, repeated }: Execution,
): Promise<CallState> {
  const { signal } = invocation.call;
  const record = async (work: (tx: Records) => Promise<CallState>): Promise<CallState> => {
    const recorded = await persistently(runtime, call, work);
    // The workflow has stopped listening to this attempt.
    if (signal.aborted && (await hasNotices(runtime, call.conversation.id)))
      await wake(runtime, call.conversation, NOTIFY_SIGNAL);
    return recorded;
  };

  let value: unknown;
  try {
    value = await invocation.run(state);
  } catch (error) {
    if (isRefusal(error)) return record((tx) => conclude(tx, call, errorResult(wordsFor(error)), 'failed'));
    const notApplied = isNamed(error, 'NotApplied');
    // A late attempt at an idempotent write cannot speak for the one that has followed it.
    const alone = effect === 'write' || !(repeated || signal.aborted);
    if (notApplied && effect !== 'read' && alone) await record((tx) => release(tx, call, messageOf(error)));
    if (notApplied || effect !== 'write') throw error;
    signal.throwIfAborted();
    const result = errorResult(NOTES.threw(messageOf(error)));
    return record((tx) => conclude(tx, call, result, 'failed', { alwaysOnRecord: true }));
  }
  return record((tx) => conclude(tx, call, toResult(value), 'applied'));
}

/** Only this attempt knows what happened, so it does not give up on the store at the first fault. */
function persistently(
  { store }: Runtime,
  { conversation: { id, uid } }: Call,
  work: (tx: Records) => Promise<CallState>,
): Promise<CallState> {
  const unlessDeleted = async (tx: Records): Promise<CallState> =>
    (await tx.conversations.get(id))?.uid === uid ? work(tx) : { state: 'done' };
  return retry(() => store.within(id, unlessDeleted), { retries: 4, minTimeout: 200 });
}

/** Frees the call for another attempt, unless it has been given up on meanwhile. */
async function release(tx: Records, call: Call, reason: string): Promise<CallState> {
  const { record, change } = await standingOf(tx, call);
  if (record?.result) return { state: 'done' };
  if (change && change.status !== 'approved') return conclude(tx, call, errorResult(reason), 'failed');
  await tx.calls.remove(call.conversation.id, call.at);
  return { state: 'clear' };
}
