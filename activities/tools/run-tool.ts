import { NOTES } from '../../protocol/notes';
import { TIMED_OUT, type CallState, type Effect, type ToolRequest } from '../../protocol/steps';
import type { TurnError } from '../../protocol/turn';
import type { ChangeRecord } from '../../store/changes';
import type { Records } from '../../store/store';
import { conversationIn, type Runtime } from '../runtime';
import { traceTool } from '../telemetry/tracing';
import { execute } from './execute';
import { Invocation } from './invocation';
import { abandon, callAt, conclude, standingOf, stateOf, type Call } from './ledger';
import { stricter } from './plan';
import { recheck } from './recheck';
import { errorResult } from './results';
import { reported, screen, withCall } from './stage';
import { checkOnSubagent, delegate } from './subagents';

/** Runs one call. The store, not the workflow, says whether it is approved and whether it has run. */
export function runTool(runtime: Runtime, request: ToolRequest): Promise<CallState> {
  const { store } = runtime;
  const { id } = request.conversation;
  return withCall(runtime, request, async (call, standing, signal) => {
    const { record, change } = standing;
    if (record?.child) return checkOnSubagent(runtime, call, request.hurried);
    if (record?.result || (change && change.status !== 'approved')) return stateOf(standing);

    const approvedBy = change?.decidedBy;
    const bind = (input: unknown): Promise<Invocation> =>
      Invocation.of(runtime, call, { input, signal, approvedBy });
    const invocation = await bind(change ? change.input : call.use.input);
    const effect = stricter(stricter(request.call.effect, invocation.rules.effect), record?.claim ?? 'read');

    // An earlier attempt may have changed the very facts that guard and preview look at, so they are skipped.
    if (record && effect === 'write')
      return store.within(id, (tx) => abandon(tx, call, NOTES.notRun, 'failed'));
    const session = await runtime.sessions.find(call, invocation, request.gone);
    if ('taskQueue' in session) return { state: 'elsewhere', taskQueue: session.taskQueue };
    if (!record) {
      const state = change
        ? await recheck(runtime, call, change, invocation, bind)
        : await screen(runtime, call, request.call, invocation);
      if (state.state !== 'clear') return state;
      signal.throwIfAborted();
      if (invocation.tool.subagent) return delegate(runtime, call, invocation);
      const claimed = effect === 'read' || (await store.within(id, (tx) => claim(tx, call, effect, change)));
      if (!claimed) throw new Error('Another attempt got to this call first.');
    }
    const execution = { invocation, effect, state: session.state, repeated: record !== undefined };
    return traceTool(call, () => execute(runtime, call, execution));
  });
}

async function claim(tx: Records, call: Call, effect: Effect, approved?: ChangeRecord): Promise<boolean> {
  const { record, change } = await standingOf(tx, call);
  if (record || change?.id !== approved?.id || change?.status !== approved?.status) return false;
  await tx.calls.save(call.conversation.id, call.at, { claim: effect });
  return true;
}

/** Ends a call whose activity has run out of attempts. */
export async function giveUp(
  runtime: Runtime,
  { conversation: { id }, turnId, call: { at }, error }: ToolRequest & { error: TurnError },
): Promise<CallState> {
  const { store } = runtime;
  const call = await callAt(store, await conversationIn(store, id), turnId, at);
  // It is only the look at the subagent that has failed.
  if ((await standingOf(store, call)).record?.child) return checkOnSubagent(runtime, call);
  const end = await store.within(id, async (tx) => {
    const { record } = await standingOf(tx, call);
    const message = error.message.trim() || error.type;
    if (record?.claim !== 'idempotent-write' || error.type === TIMED_OUT)
      return abandon(tx, call, message, 'failed');
    return conclude(tx, call, errorResult(NOTES.threw(message)), 'failed', { alwaysOnRecord: true });
  });
  return reported(runtime, call, end);
}
