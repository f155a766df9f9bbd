import { textOf, toBlocks, type Block, type Content } from '../../protocol/content';
import type { Request } from '../../protocol/models';

export interface Round {
  role: string;
  blocks: Block[];
  /** The index of its first message in the request. */
  index: number;
}

/** Messages as the API reads them: neighbours with the same role are one. */
export function rounds({ messages }: Request): Round[] {
  const all: Round[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    if (all.at(-1)?.role !== role) all.push({ role, blocks: [], index });
    all.at(-1)!.blocks.push(...toBlocks(content as Content));
  }
  return all;
}

function lastFromUser(request: Request): Block[] {
  const last = rounds(request).at(-1);
  return last?.role === 'user' ? last.blocks : [];
}

/** For a responder: the text that has come since Claude last spoke, a line for each block. */
export const lastUserText = (request: Request): string =>
  lastFromUser(request)
    .flatMap((block) => (block.type === 'text' ? block.text : []))
    .join('\n');

/** For a responder: the results of Claude's last calls. */
export const lastToolResults = (request: Request): { text: string; isError: boolean }[] =>
  lastFromUser(request).flatMap((block) =>
    block.type === 'tool_result'
      ? { text: textOf((block.content ?? '') as Content), isError: block.is_error === true }
      : [],
  );
