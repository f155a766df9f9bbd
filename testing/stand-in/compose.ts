import { randomBytes } from 'node:crypto';
import type { BetaMessage, BetaUsage } from '@anthropic-ai/sdk/resources/beta/messages';
import { openServerCalls, toolUsesIn, type Block } from '../../protocol/content';
import type { Request } from '../../protocol/models';
import type { Round } from './reading';
import type { LooseBlock, ScriptedMessage } from './script';

/** A rough count: the stand-in has no tokeniser. */
export const tokensIn = (characters: number): number => Math.ceil(characters / 4);

const newId = (prefix: string): string => `${prefix}_standin${randomBytes(9).toString('hex')}`;

/** Makes a whole response out of a script's outline. */
export function compose(
  script: ScriptedMessage,
  request: Request,
  rounds: Round[],
  inputUsage: Partial<BetaUsage>,
): BetaMessage {
  const blocks = (script.content ?? []).map(complete) as unknown as Block[];
  const stopReason = script.stop_reason ?? (toolUsesIn(blocks).length > 0 ? 'tool_use' : 'end_turn');

  // A server call that was left open has its result at the start of the next response.
  const past = rounds.flatMap((round) => round.blocks);
  const waiting = toolUsesIn(blocks).some(({ caller }) => caller && caller.type !== 'direct');
  const unanswered =
    waiting || stopReason === 'refusal' ? [] : openServerCalls(blocks, openServerCalls(past));
  const results = past.flatMap((block) =>
    'name' in block && 'id' in block && unanswered.includes(block.id)
      ? {
          type: `${block.type === 'mcp_tool_use' ? 'mcp' : block.name}_tool_result`,
          tool_use_id: block.id,
          content: [],
        }
      : [],
  );

  const content = [...results, ...blocks];
  return {
    id: newId('msg'),
    type: 'message',
    role: 'assistant',
    model: script.model ?? request.model,
    content,
    stop_reason: stopReason,
    stop_sequence: script.stop_sequence ?? null,
    stop_details: script.stop_details ?? null,
    container: script.container ?? null,
    usage: {
      ...inputUsage,
      output_tokens: tokensIn(JSON.stringify(content).length),
      ...script.usage,
    },
  } as BetaMessage;
}

function complete(block: string | LooseBlock): LooseBlock {
  if (typeof block === 'string') return { type: 'text', text: block };
  const missing: Record<string, object> = {
    tool_use: { id: newId('toolu'), input: {} },
    server_tool_use: { id: newId('srvtoolu'), input: {} },
    thinking: { thinking: '', signature: newId('signature') },
    redacted_thinking: { data: newId('redacted') },
  };
  return { ...missing[block.type], ...block };
}
