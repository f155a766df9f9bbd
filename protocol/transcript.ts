import type { BetaStopDetails } from '@anthropic-ai/sdk/resources/beta/messages';
import type { Block } from './content';
import type { Reply } from './steps';
import type { Spend } from './turn';

interface EntryBase {
  turnId: string;
  /** The model call that this entry was written for, or by. */
  step: number;
  /** Exactly what goes to Claude. */
  content: Block[];
}

export interface UserEntry extends EntryBase {
  role: 'user';
  /** A person's message, tool results, a note from Perdure, or why a reply was turned down. */
  kind: 'message' | 'results' | 'note' | 'correction';
}

/** One response. Its `content` is empty if none of it could be kept. */
export interface AssistantEntry extends EntryBase, Spend {
  role: 'assistant';
  /** Includes the blank blocks, which the API emits but does not take back. */
  text: string;
  model: string;
  stopSequence?: string;
  stopDetails?: BetaStopDetails;
  container?: string;
  /** The size of the prompt and this response together. */
  contextTokens: number;
  /** What the workflow was told. */
  reply: Reply;
  /** Earlier entries that were left out to get this response, and stay out. */
  setAside?: number[];
}

/**
 * From here on Claude is sent `content`, then the entries from position `from`. Thinking that precedes this
 * entry is left out, as its signature no longer matches what comes before it.
 */
export interface SummaryEntry extends EntryBase {
  role: 'user';
  kind: 'summary';
  from: number;
  /** The images and documents of earlier turns are left out too. */
  withoutAttachments?: boolean;
}

export type Entry = UserEntry | AssistantEntry | SummaryEntry;

export const isSummary = (entry: Entry): entry is SummaryEntry =>
  entry.role === 'user' && entry.kind === 'summary';

const CARRIED_ON = ['max_tokens', 'pause_turn', 'compaction'];

export const isResponse = (entry: Entry): entry is AssistantEntry => entry.role === 'assistant';

/** The responses that make up a turn's latest reply: its last, and those that this one carried on from. */
export function replyParts(responses: AssistantEntry[]): AssistantEntry[] {
  const parts = responses.filter(
    (entry, index) => entry.content.length > 0 || index === responses.length - 1,
  );
  const before = parts
    .slice(0, -1)
    .findLastIndex(({ reply }) => !CARRIED_ON.includes(reply.stopReason ?? ''));
  return parts.slice(before + 1);
}

export const replyText = (responses: AssistantEntry[]): string =>
  replyParts(responses)
    .map(({ text }) => text)
    .join('');
