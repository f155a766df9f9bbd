import { isDeepStrictEqual } from 'node:util';
import { Blocked } from '../../agent/errors';
import { toMs } from '../../agent/validate';
import { isOpen, type Preview } from '../../protocol/change';
import type { CallState, PlannedCall, ToolRequest } from '../../protocol/steps';
import type { ChangeRecord } from '../../store/changes';
import type { Records } from '../../store/store';
import { NOTES } from '../../protocol/notes';
import { conversationIn, type Runtime } from '../runtime';
import { withTimeout } from '../timeout';
import { Invocation, isNamed, isRefusal, wordsFor } from './invocation';
import { abandon, callAt, draftChange, standingOf, stateOf, type Call, type Standing } from './ledger';
import { stricter } from './plan';

const MOST_OPEN_CHANGES = 100;
/** For one tool, between two messages from the user. */
const MOST_DECLINED = 3;

/** Checks a call and, if it needs a person, stages it. With `ahead`, a failed check is not the last word. */
export function stage(runtime: Runtime, request: ToolRequest & { ahead?: true }): Promise<CallState> {
  return withCall(runtime, request, async (call, standing, signal) => {
    if (standing.record || standing.change) return stateOf(standing);
    const invocation = await Invocation.of(runtime, call, { input: call.use.input, signal });
    return screen(runtime, call, request.call, invocation);
  });
}

/** Runs `work` on a call under its time-out. A refusal by the author's code becomes the call's result. */
export async function withCall(
  { store }: Runtime,
  { conversation: { id }, turnId, call: planned, ahead }: ToolRequest & { ahead?: true },
  work: (call: Call, standing: Standing, signal: AbortSignal) => Promise<CallState>,
): Promise<CallState> {
  const call = await callAt(store, await conversationIn(store, id), turnId, planned.at);
  const standing = await standingOf(store, call);
  try {
    return await withTimeout(planned.timeoutMs, (signal) => work(call, standing, signal));
  } catch (error) {
    if (!isRefusal(error)) throw error;
    if (ahead) return { state: 'clear' };
    const status = isNamed(error, 'Blocked') ? 'blocked' : 'failed';
    return store.within(id, (tx) => abandon(tx, call, wordsFor(error), status));
  }
}

/** The guard, then the stricter of the approval rule that was planned and the one that holds now. */
export async function screen(
  { store }: Runtime,
  call: Call,
  planned: PlannedCall,
  invocation: Invocation,
): Promise<CallState> {
  await invocation.guard();
  const hasRule = planned.asks !== 'never' || invocation.rules.approval !== undefined;
  const writes = stricter(planned.effect, invocation.rules.effect) !== 'read';
  const asks =
    planned.asks === 'always' ||
    ((hasRule || writes) && (await isInDoubt(store, call))) ||
    (hasRule && (await invocation.asks()));
  if (!asks) return { state: 'clear' };

  const preview = await invocation.preview();
  return store.within(call.conversation.id, async (tx) => {
    const standing = await standingOf(tx, call);
    if (standing.record || standing.change) return stateOf(standing);
    await refuseNagging(tx, call);
    return putToApprover(tx, call, invocation, { input: call.use.input, preview });
  });
}

export async function putToApprover(
  tx: Records,
  call: Call,
  { rules }: Invocation,
  fields: { input: unknown; preview: Preview; replaces?: ChangeRecord },
): Promise<CallState> {
  const expiresAfter = rules.approval?.expiresAfter ?? '7d';
  const draft = draftChange(call, {
    ...fields,
    expiresInMs: expiresAfter === 'never' ? undefined : toMs(expiresAfter),
  });
  return stateOf({ change: await tx.changes.move(draft, 'pending') });
}

const isSameCall = (change: ChangeRecord, { use }: Call): boolean =>
  change.tool === use.name &&
  [change.input, change.proposed?.input].some((input) => isDeepStrictEqual(input, use.input));

/** Whatever its rule, a write asks if it follows one of unknown outcome, or repeats one that may happen or have. */
async function isInDoubt(records: Records, call: Call): Promise<boolean> {
  const { id } = call.conversation;
  const mayHappen = ({ status }: ChangeRecord): boolean => status === 'uncertain' || isOpen(status);
  const earlier = (change: ChangeRecord): boolean => change.internal.at[0] < call.at[0];
  const active = await records.changes.active(id);
  if (active.some((change) => mayHappen(change) && earlier(change) && isSameCall(change, call))) return true;
  return (await recentChanges(records, call)).some(
    (change) =>
      change.history.some(({ status }) => status === 'uncertain') ||
      (['failed', 'rejected'].includes(change.status) && isSameCall(change, call)),
  );
}

async function refuseNagging(tx: Records, call: Call): Promise<void> {
  const open = (await tx.changes.active(call.conversation.id)).filter(({ status }) => isOpen(status));
  const twin = open.find((change) => change.internal.at[0] !== call.at[0] && isSameCall(change, call));
  if (twin) throw new Blocked(NOTES.alreadyStaged(twin.id));
  if (open.length >= MOST_OPEN_CHANGES) throw new Blocked(NOTES.tooManyStaged);

  const declined = (await recentChanges(tx, call)).filter(
    ({ tool, status }) => tool === call.use.name && (status === 'rejected' || status === 'expired'),
  );
  const repeats = declined.some((change) => change.status === 'rejected' && isSameCall(change, call));
  if (repeats || declined.length >= MOST_DECLINED) throw new Blocked(NOTES.alreadyDeclined);
}

/** The changes that have ended badly since the user last spoke. */
async function recentChanges(records: Records, { conversation: { id } }: Call): Promise<ChangeRecord[]> {
  return records.changes.troubledSince(id, await records.turns.lastHeardAt(id));
}
