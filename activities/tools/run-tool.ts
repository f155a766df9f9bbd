import { isDeepStrictEqual } from 'node:util';
import retry from 'p-retry';
import { Blocked } from '../../agent/errors';
import { messageOf } from '../../protocol/errors';
import { TIMED_OUT, type CallState, type Effect, type ToolRequest } from '../../protocol/steps';
import type { TurnError } from '../../protocol/turn';
import type { ChangeRecord } from '../../store/changes';
import type { Records } from '../../store/store';
import { NOTES } from '../../protocol/notes';
import { conversationIn, type Runtime } from '../runtime';
import { Invocation, isNamed, isRefusal, wordsFor } from './invocation';
import { abandon, callAt, conclude, standingOf, stateOf, type Call } from './ledger';
import { stricter } from './plan';
import { errorResult, toResult } from './results';
import { putToApprover, screen, withCall } from './stage';

const MOST_RESTAGINGS = 3;

/** Runs one call. The store, not the workflow, says whether it is approved and whether it has run. */
export function runTool(runtime: Runtime, request: ToolRequest): Promise<CallState> {
  const { store } = runtime;
  const { id } = request.conversation;
  return withCall(runtime, request, async (call, standing, signal) => {
    const { record, change } = standing;
    if (record?.result || (change && change.status !== 'approved')) return stateOf(standing);

    const approvedBy = change?.decidedBy;
    const bind = (input: unknown): Promise<Invocation> =>
      Invocation.of(runtime, call, { input, signal, approvedBy });
    const invocation = await bind(change ? change.input : call.use.input);
    const effect = stricter(stricter(request.call.effect, invocation.tool.effect), record?.claim ?? 'read');

    // An earlier attempt may have changed the very facts that guard and preview look at, so they are skipped.
    if (record && effect === 'write')
      return store.within(id, (tx) => abandon(tx, call, NOTES.notRun, 'failed'));
    if (!record) {
      const state = change
        ? await recheck(runtime, call, change, invocation, bind)
        : await screen(runtime, call, request.call, invocation);
      if (state.state !== 'clear') return state;
      signal.throwIfAborted();
      const claimed = effect === 'read' || (await store.within(id, (tx) => claim(tx, call, effect, change)));
      if (!claimed) throw new Error('Another attempt got to this call first.');
    }
    return execute(runtime, call, invocation, effect, signal);
  });
}

/** The guard again, and the preview again: what was approved must still be what would happen. */
async function recheck(
  { store }: Runtime,
  call: Call,
  change: ChangeRecord,
  invocation: Invocation,
  bind: (input: unknown) => Promise<Invocation>,
): Promise<CallState> {
  await invocation.guard();
  const { proposed } = change;
  const preview = await invocation.preview();
  // An edit is previewed when it is made, so only the staged input shows whether the card was out of date by then.
  const holds =
    isDeepStrictEqual(preview.changes, change.preview.changes) &&
    (!proposed || isDeepStrictEqual(await changesOrNone(bind(proposed.input)), proposed.preview.changes));
  if (holds) return { state: 'clear' };
  if (change.internal.staging >= MOST_RESTAGINGS) throw new Blocked(NOTES.keptMoving);

  return store.within(call.conversation.id, async (tx) => {
    const standing = await standingOf(tx, call);
    if (standing.record) throw new Error('Another attempt got to this call first.');
    if (standing.change?.id !== change.id) return stateOf(standing);
    const note = 'The facts moved after it was staged.';
    const replaces = await tx.changes.move(standing.change, 'superseded', { note });
    return putToApprover(tx, call, invocation, { input: change.input, preview, replaces });
  });
}

const changesOrNone = (invocation: Promise<Invocation>): Promise<unknown> =>
  invocation
    .then(async (bound) => (await bound.preview()).changes)
    .catch((error) => {
      if (!isRefusal(error)) throw error;
    });

async function claim(tx: Records, call: Call, effect: Effect, approved?: ChangeRecord): Promise<boolean> {
  const { record, change } = await standingOf(tx, call);
  if (record || change?.id !== approved?.id || change?.status !== approved?.status) return false;
  await tx.calls.save(call.conversation.id, call.at, { claim: effect });
  return true;
}

/** Goes on after a time-out or a cancellation, so that a late result is still put on record. */
async function execute(
  { store }: Runtime,
  call: Call,
  invocation: Invocation,
  effect: Effect,
  signal: AbortSignal,
): Promise<CallState> {
  const { id, uid } = call.conversation;
  // Only this attempt knows what happened, so it does not give up on the store at the first fault.
  const record = (work: (tx: Records) => Promise<CallState>): Promise<CallState> =>
    retry(
      () =>
        store.within(id, async (tx): Promise<CallState> => {
          const deleted = (await tx.conversations.get(id))?.uid !== uid;
          return deleted ? { state: 'done' } : work(tx);
        }),
      { retries: 4, minTimeout: 200 },
    );
  let value: unknown;
  try {
    value = await invocation.run();
  } catch (error) {
    if (isRefusal(error)) return record((tx) => conclude(tx, call, errorResult(wordsFor(error)), 'failed'));
    if (effect !== 'write') throw error;
    if (isNamed(error, 'NotApplied')) {
      await record((tx) => release(tx, call, messageOf(error)));
      throw error;
    }
    signal.throwIfAborted();
    const result = errorResult(NOTES.threw(messageOf(error)));
    return record((tx) => conclude(tx, call, result, 'failed', { alwaysOnRecord: true }));
  }
  return record((tx) => conclude(tx, call, toResult(value), 'applied'));
}

/** Frees the call for another attempt, unless it has been given up on meanwhile. */
async function release(tx: Records, call: Call, reason: string): Promise<CallState> {
  const { change } = await standingOf(tx, call);
  if (change && change.status !== 'approved') return conclude(tx, call, errorResult(reason), 'failed');
  await tx.calls.remove(call.conversation.id, call.at);
  return { state: 'clear' };
}

/** Ends a call whose activity has run out of attempts. */
export function giveUp(
  { store }: Runtime,
  { conversation: { id }, turnId, call: { at }, error }: ToolRequest & { error: TurnError },
): Promise<CallState> {
  return store.within(id, async (tx) => {
    const call = await callAt(tx, await conversationIn(tx, id), turnId, at);
    const { record } = await standingOf(tx, call);
    const message = error.message.trim() || error.type;
    if (record?.claim !== 'idempotent-write' || error.type === TIMED_OUT)
      return abandon(tx, call, message, 'failed');
    return conclude(tx, call, errorResult(NOTES.threw(message)), 'failed', { alwaysOnRecord: true });
  });
}
