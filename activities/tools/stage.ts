import { log } from '@temporalio/activity';
import { toMs } from '../../agent/validate';
import type { Preview } from '../../protocol/change';
import type { CallState, PlannedCall, ToolRequest } from '../../protocol/steps';
import type { ChangeRecord } from '../../store/changes';
import type { Records } from '../../store/store';
import { conversationIn, type Runtime } from '../runtime';
import { withTimeout } from '../timeout';
import { Invocation, isNamed, isRefusal, wordsFor } from './invocation';
import { abandon, callAt, draftChange, standingOf, stateOf, type Call, type Standing } from './ledger';
import { stricter } from './plan';
import { isInDoubt, refuseNagging } from './repeats';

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
  runtime: Runtime,
  { conversation: { id }, turnId, call: planned, ahead }: ToolRequest & { ahead?: true },
  work: (call: Call, standing: Standing, signal: AbortSignal) => Promise<CallState>,
): Promise<CallState> {
  const { store } = runtime;
  const call = await callAt(store, await conversationIn(store, id), turnId, planned.at);
  const standing = await standingOf(store, call);
  const attempt = withTimeout(planned.timeoutMs, (signal) => work(call, standing, signal));
  const state = await attempt.catch((error: unknown): CallState | Promise<CallState> => {
    if (!isRefusal(error)) throw error;
    if (ahead) return { state: 'clear' };
    const status = isNamed(error, 'Blocked') ? 'blocked' : 'failed';
    return store.within(id, (tx) => abandon(tx, call, wordsFor(error), status));
  });
  return standing.record?.result ? state : reported(runtime, call, state);
}

/** Counts a call that has ended, and logs one that has been staged. */
export function reported(
  { metrics }: Runtime,
  { conversation: { agent }, use }: Call,
  state: CallState,
): CallState {
  metrics.toolCall({ agent, tool: use.name }, state);
  if (state.state === 'staged')
    log.info('Change staged', { agent, tool: use.name, changeId: state.change.id });
  if (state.state === 'uncertain') log.warn('A write may have taken effect', { agent, tool: use.name });
  return state;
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
