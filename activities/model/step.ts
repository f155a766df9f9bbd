import type { BetaMessage } from '@anthropic-ai/sdk/resources/beta/messages';
import { cancellationSignal } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { Agent } from '../../agent/agent';
import type { Request } from '../../protocol/models';
import type { ModelCall } from '../../protocol/steps';
import { isSummary, type Entry, type SummaryEntry } from '../../protocol/transcript';
import { totalSpend, type Spend } from '../../protocol/turn';
import type { ConversationRecord, Definition } from '../../store/conversations';
import type { Records } from '../../store/store';
import { spendOf } from '../pricing';
import { conversationIn, type Runtime } from '../runtime';
import { runningTurn } from '../turns/prepare';
import type { Window } from '../windows';
import { checkLimits } from './limits';
import { forPlatform } from './request';

/** What the model calls of one attempt at a step share. */
export interface Step extends ModelCall, Pick<ConversationRecord, 'lineage'> {
  runtime: Runtime;
  agent: Agent;
  definition: Definition;
  window: Window;
}

/** Checks the limits, then streams one response. Temporal is the only retry layer. */
export async function stream(
  step: Step,
  request: Request,
  onText?: (text: string) => void,
): Promise<BetaMessage> {
  const { store, anthropic, prices, agents, metrics } = step.runtime;
  for (const { id, turnId } of payersOf(step)) {
    const conversation = await conversationIn(store, id);
    const turn =
      id === step.conversation.id ? await runningTurn(store, step) : (await store.turns.get(id, turnId))!;
    checkLimits(agents.get(conversation.agent)?.limits, { conversation, turn }, request.model, prices);
  }

  const response = anthropic.beta.messages.stream(forPlatform(request, anthropic), {
    signal: cancellationSignal(),
    maxRetries: 0,
    openTelemetry: { conversationId: step.conversation.id },
  });
  if (onText) response.on('text', onText);
  const message = await response.finalMessage();
  const spend = spendOf(message, request.model, prices);
  metrics.response({ agent: step.agent.name, model: request.model }, message.stop_reason, spend);
  return message;
}

/** Appends what a call produced and books its cost, unless the transcript has moved since `step.window`. */
export async function commit(tx: Records, step: Step, entry: Entry | undefined, spend: Spend): Promise<void> {
  const { id } = step.conversation;
  const position = step.window.start + step.window.entries.length;
  const own = await runningTurn(tx, step);
  if ((await tx.entries.length(id)) !== position) {
    throw ApplicationFailure.retryable('Another attempt changed the transcript.', 'overtaken');
  }
  await tx.entries.append(id, position, entry ? [entry] : []);

  for (const payer of payersOf(step)) {
    if (payer.id !== id) await tx.conversations.lock(payer.id);
    const turn = payer.id === id ? own : (await tx.turns.get(payer.id, payer.turnId))!;
    const conversation = await conversationIn(tx, payer.id);
    const windowStart = payer.id === id && entry && isSummary(entry) ? entry.from : conversation.windowStart;
    await tx.turns.save(payer.id, { ...turn, ...totalSpend([turn, spend]) });
    await tx.conversations.save({ ...conversation, ...totalSpend([conversation, spend]), windowStart });
  }
}

/** A subagent's spend also counts against every turn and conversation above it. */
const payersOf = ({ conversation: { id }, turnId, lineage = [] }: Step): { id: string; turnId: string }[] => [
  { id, turnId },
  ...lineage,
];

export type Restart = Pick<SummaryEntry, 'from' | 'content' | 'withoutAttachments'>;

export const restartEntry = ({ turnId, step }: Step, fields: Restart): SummaryEntry => ({
  role: 'user',
  kind: 'summary',
  turnId,
  step,
  ...fields,
});

/** Changes, for good, what Claude is sent of the past. Without `fields` it only books what trying has cost. */
export async function restart(
  step: Step,
  fields: Restart | undefined,
  spend: Spend = totalSpend([]),
): Promise<void> {
  const { store, windows } = step.runtime;
  const { id } = step.conversation;
  await store.within(id, (tx) => commit(tx, step, fields && restartEntry(step, fields), spend));
  step.window = await windows.load(await conversationIn(store, id));
}
