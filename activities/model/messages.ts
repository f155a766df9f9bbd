// The only place that turns a transcript into messages. A longer transcript only ever adds to the end.
import type { BetaMessageParam } from '@anthropic-ai/sdk/resources/beta/messages';
import { openServerCalls, type Block } from '../../protocol/content';
import { isResponse, isSummary, type Entry } from '../../protocol/transcript';
import { note, NOTES } from '../../protocol/notes';
import type { Window } from '../windows';

export interface Assembly {
  messages: BetaMessageParam[];
  /** Whether something is being held back until a server tool has finished. */
  holding: boolean;
  /** Where a summary could take over: before each response that follows a complete round. */
  cuts: { position: number; messages: number }[];
  /** The positions of what earlier turns added after Claude's last complete response. */
  unanswered(turnId: string): number[];
}

const LEAVES_SERVER_CALLS_OPEN = ['tool_use', 'pause_turn', 'compaction'];

export const isThinking = ({ type }: Block): boolean => type === 'thinking' || type === 'redacted_thinking';

export function assemble({ start, entries }: Window, alsoSetAside: number[] = []): Assembly {
  const setAside = new Set(
    alsoSetAside.concat(entries.flatMap((entry) => (isResponse(entry) && entry.setAside) || [])),
  );
  const summaryAt = entries.findLastIndex(isSummary);
  const bareBefore = entries.findLastIndex((entry) => isSummary(entry) && entry.withoutAttachments);
  const messages: BetaMessageParam[] = [];
  const cuts: Assembly['cuts'] = [];
  let open: string[] = [];
  let held: Block[][] = [];
  let answered = 0;

  const send = (role: Entry['role'], content: Block[]): void => {
    if (content.length > 0) messages.push({ role, content });
  };
  // While a server tool is at work the API takes tool results and nothing else.
  const release = (): void => {
    if (open.length > 0) return;
    for (const content of held) send('user', content);
    held = [];
  };

  send('user', entries[summaryAt]?.content ?? []);
  for (const [index, entry] of entries.entries()) {
    const position = start + index;
    const content =
      index < bareBefore && entry.turnId !== entries[bareBefore]!.turnId
        ? entry.content.map(withoutAttachments)
        : entry.content;
    if (entry.role === 'assistant') {
      if (entry.content.length === 0 || setAside.has(position)) continue;
      release();
      if (index > 0 && open.length === 0 && messages.at(-1)?.role === 'user') {
        cuts.push({ position, messages: messages.length });
      }
      send(
        'assistant',
        index < summaryAt ? entry.content.filter((block) => !isThinking(block)) : entry.content,
      );
      const staysOpen = LEAVES_SERVER_CALLS_OPEN.includes(entry.reply.stopReason ?? '');
      open = staysOpen ? openServerCalls(entry.content, open) : [];
      if (open.length === 0) answered = index + 1;
    } else if (entry.kind === 'results' && !setAside.has(position - 1)) {
      send('user', setAside.has(position) ? content.map(withoutContent) : content);
    } else if (entry.kind !== 'summary') {
      held.push(setAside.has(position) ? [note(NOTES.setAside)] : content);
    }
  }
  release();

  const unanswered = (turnId: string): number[] =>
    entries.flatMap((entry, index) =>
      index >= answered && entry.turnId !== turnId && entry.content.length > 0 && !isSummary(entry)
        ? start + index
        : [],
    );
  return { messages, holding: held.length > 0, cuts, unanswered };
}

const withoutContent = (block: Block): Block =>
  block.type === 'tool_result' ? { ...block, content: [note(NOTES.resultSetAside)] } : block;

export function withoutAttachments(block: Block): Block {
  if (block.type === 'image' || block.type === 'document') return note(NOTES.attachmentSetAside);
  if (block.type !== 'tool_result' || !Array.isArray(block.content)) return block;
  return { ...block, content: (block.content as Block[]).map(withoutAttachments) } as Block;
}
