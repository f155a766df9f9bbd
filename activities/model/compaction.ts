import type { BetaMessage, BetaMessageParam } from '@anthropic-ai/sdk/resources/beta/messages';
import { textOf } from '../../protocol/content';
import { CHARACTERS_PER_TOKEN, contextWindowOf } from '../../protocol/models';
import { isResponse, isSummary } from '../../protocol/transcript';
import { note, NOTES } from '../../protocol/notes';
import { promptTokens, spendOf } from '../pricing';
import { objectionIn } from './api-errors';
import { assemble } from './messages';
import { buildRequest, modelFor } from './request';
import { restart, stream, type Step } from './step';

const FULL = 0.75;
const SUMMARY_TOKENS = 16_000;
const ATTACHMENT_TOKENS = 2000;

/** Goes by what the API last counted, and a guess at what has been added since. */
export function isNearlyFull({ agent, tries, window: { entries } }: Step): boolean {
  const last = entries.findLastIndex(
    (entry) => isSummary(entry) || (isResponse(entry) && entry.content.length > 0),
  );
  const counted = entries[last];
  if (!counted || !isResponse(counted)) return false;
  const added = entries.slice(last + 1).reduce((sum, { content }) => sum + guessTokens(content), 0);
  const contextWindow = contextWindowOf(modelFor(agent, tries));
  return counted.contextTokens + added > (agent.compactAt ?? contextWindow * FULL);
}

/** With server tools, the API's count is the sum over several passes through the same prompt. */
export function contextTokensAfter({ usage, content }: BetaMessage, sent: BetaMessageParam[]): number {
  const counted = promptTokens(usage) + usage.output_tokens;
  const severalPasses = content.some((block) => 'tool_use_id' in block);
  return severalPasses ? Math.min(counted, guessTokens([sent, content])) : counted;
}

function guessTokens(content: unknown): number {
  let attachments = 0;
  const json = JSON.stringify(content, (_, value: { type?: string } | null) =>
    value?.type === 'base64' ? ++attachments : value,
  );
  return json.length / CHARACTERS_PER_TOKEN + attachments * ATTACHMENT_TOKENS;
}

/**
 * Has Claude summarise everything before the last complete round, or less if that does not fit. The request
 * repeats an earlier one, so it reads from the cache. Says whether it made room.
 */
export async function compact(step: Step): Promise<boolean> {
  const { runtime, agent, definition, tries } = step;
  const { messages, cuts } = assemble(step.window);

  for (let count = cuts.length; count > 0; count >>= 1) {
    const cut = cuts[count - 1]!;
    const past = [
      ...messages.slice(0, cut.messages),
      { role: 'user' as const, content: [note(NOTES.summarise)] },
    ];
    const request = buildRequest(agent, definition, past, { tries, hasCalledTools: true });
    request.max_tokens = Math.max(request.max_tokens, SUMMARY_TOKENS);
    request.tool_choice = request.tools && { type: 'none' };
    request.output_config &&= { ...request.output_config, format: undefined };
    delete request.stop_sequences;

    const response = await stream(step, request).catch((error) => {
      if (!objectionIn(error)) throw error;
    });
    if (!response) continue;
    const text = response.stop_reason === 'end_turn' ? textOf(response.content).trim() : '';
    const summary = text ? { from: cut.position, content: [note(NOTES.summary(text))] } : undefined;
    await restart(step, summary, spendOf(response, request.model, runtime.prices));
    if (summary) return true;
  }
  return false;
}
