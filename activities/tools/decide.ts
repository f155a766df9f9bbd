import { activityInfo, Context, log } from '@temporalio/activity';
import { tsToDate } from '@temporalio/common/lib/time';
import type { ChangeStatus, Decision, Preview } from '../../protocol/change';
import { cut } from '../../protocol/content';
import { isObject } from '../../protocol/is-object';
import type { ChangeSummary, PlannedCall, Scoped, Tidings } from '../../protocol/steps';
import type { AssistantEntry } from '../../protocol/transcript';
import { APPROVAL_SIGNAL } from '../../protocol/wire';
import type { ChangeRecord } from '../../store/changes';
import { lateness } from '../../store/decisions';
import { now } from '../../store/schema';
import { conversationIn, type Runtime } from '../runtime';
import { withTimeout } from '../timeout';
import { Invocation, wordsFor } from './invocation';
import { callAt, summaryOf } from './ledger';

/** Other decisions queue behind this one. */
const EDIT_CHECK_MS = 30_000;

interface Ruling extends Tidings {
  change?: ChangeSummary;
  /** Given only if the decision counted and has yet to be acted on. */
  call?: PlannedCall;
  refusal?: string;
}

/** Puts a signalled decision on record, and reports where its change stands. */
export async function decide(
  runtime: Runtime,
  { conversation: { id }, decision, signalNumber }: Scoped & { decision: Decision; signalNumber: number },
): Promise<Ruling> {
  const { store } = runtime;
  const change = await store.changes.get(decision.changeId);
  if (change?.conversationId !== id) return { refusal: 'This conversation has no such change.' };

  const overdue = change.status === 'pending' && lateness(change, now()) !== undefined;
  const at = overdue ? await signalTime(signalNumber) : now();
  const edits = decision.decision === 'approve' && decision.input != null && !lateness(change, at);
  const { preview, refusal } = edits ? await checkEdit(runtime, change, decision) : {};

  const decisionId = decision.id ?? `${activityInfo().workflowExecution?.runId}-${signalNumber}`;
  const [recorded, decided] = await store.within(id, async (tx) => [
    await tx.decisions.take({ ...decision, id: decisionId, at, refusal }, preview),
    (await tx.changes.get(change.id))!,
  ]);
  const { agent, tool, status } = decided;
  log.info(recorded.refusal ? 'Decision refused' : 'Change decided', {
    agent,
    tool,
    changeId: change.id,
    status,
  });
  const [position, index] = change.internal.at;
  const { reply } = (await store.entries.at(id, position)) as AssistantEntry;
  const isNew = !recorded.refusal && decided.internal.told === undefined;
  const call = isNew ? reply.calls.find((planned) => planned.at[1] === index) : undefined;
  return { change: summaryOf(decided), call, refusal: recorded.refusal };
}

export function expire(
  { store }: Runtime,
  { conversation, changeId }: Scoped & { changeId: string },
): Promise<{ status: ChangeStatus }> {
  return store.within(conversation.id, async (tx) => {
    const change = (await tx.changes.get(changeId))!;
    const { status } = change.status === 'pending' ? await tx.changes.move(change, 'expired') : change;
    return { status };
  });
}

/** An edit that fails the schema or the guard is refused, and the change stays pending. */
async function checkEdit(
  runtime: Runtime,
  change: ChangeRecord,
  { input, by: approvedBy }: Decision,
): Promise<{ preview?: Preview; refusal?: string }> {
  const conversation = await conversationIn(runtime.store, change.conversationId);
  const call = await callAt(runtime.store, conversation, change.turnId, change.internal.at);
  try {
    return await withTimeout(EDIT_CHECK_MS, async (signal) => {
      const invocation = await Invocation.of(runtime, call, { input, signal, approvedBy });
      const stray = droppedFields(input, invocation.input, change.input);
      if (stray.length > 0) throw new Error(`The tool has no field ${cut(stray.join(', '), 200)}.`);
      await invocation.guard();
      return { preview: await invocation.preview() };
    });
  } catch (error) {
    Context.current().cancellationSignal.throwIfAborted();
    return { refusal: `The edit, which replaces the whole input, was not accepted. ${wordsFor(error)}` };
  }
}

/** zod drops a field that it does not know, so a misspelt one would seem to have been taken. */
function droppedFields(edit: unknown, parsed: unknown, staged: unknown): string[] {
  if (!isObject(edit) || !isObject(parsed)) return [];
  const before = isObject(staged) ? staged : {};
  return Object.entries(edit).flatMap(([field, value]) => {
    if (field in parsed)
      return droppedFields(value, parsed[field], before[field]).map((inner) => `${field}.${inner}`);
    // The schema may have renamed it.
    return field in before ? [] : field;
  });
}

/** Only history knows whether a decision that no worker was up to take was sent before the deadline. */
async function signalTime(signalNumber: number): Promise<string> {
  const { client, info } = Context.current();
  const { workflowId, runId } = info.workflowExecution!;
  const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  const signals = events!.filter(
    (event) => event.workflowExecutionSignaledEventAttributes?.signalName === APPROVAL_SIGNAL,
  );
  return tsToDate(signals[signalNumber - 1]!.eventTime!).toISOString();
}
