import type { BetaMessage } from '@anthropic-ai/sdk/resources/beta/messages';
import { cancellationSignal } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { Agent } from '../../agent/agent';
import type { Request } from '../../protocol/models';
import type { ModelCall } from '../../protocol/steps';
import { isSummary, type Entry } from '../../protocol/transcript';
import { totalSpend, type Spend } from '../../protocol/turn';
import type { Definition } from '../../store/conversations';
import type { Records } from '../../store/store';
import { conversationIn, type Runtime } from '../runtime';
import { runningTurn } from '../turns/prepare';
import type { Window } from '../windows';
import { checkLimits } from './limits';

/** What the model calls of one attempt at a step share. */
export interface Step extends ModelCall {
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
  const { store, anthropic, prices } = step.runtime;
  const conversation = await conversationIn(store, step.conversation.id);
  checkLimits(step.agent, { conversation, turn: await runningTurn(store, step) }, request.model, prices);

  const response = anthropic.beta.messages.stream(request, { signal: cancellationSignal(), maxRetries: 0 });
  if (onText) response.on('text', onText);
  return response.finalMessage();
}

/** Appends what a call produced and books its cost, unless the transcript has moved since `step.window`. */
export async function commit(tx: Records, step: Step, entry: Entry | undefined, spend: Spend): Promise<void> {
  const { id } = step.conversation;
  const position = step.window.start + step.window.entries.length;
  const turn = await runningTurn(tx, step);
  if ((await tx.entries.length(id)) !== position) {
    throw ApplicationFailure.retryable('Another attempt changed the transcript.', 'overtaken');
  }
  const conversation = await conversationIn(tx, id);
  const windowStart = entry && isSummary(entry) ? entry.from : conversation.windowStart;
  await tx.entries.append(id, position, entry ? [entry] : []);
  await tx.turns.save(id, { ...turn, ...totalSpend([turn, spend]) });
  await tx.conversations.save({ ...conversation, ...totalSpend([conversation, spend]), windowStart });
}
