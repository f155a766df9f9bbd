import { openServerCalls, toBlocks, toolUsesIn, type Block, type Content } from '../../protocol/content';
import { findModel, type Request } from '../../protocol/models';
import type { Round } from './reading';

const MOST_MESSAGES = 100_000;
const ID = /^[a-zA-Z0-9_-]+$/;
const ASSISTANT_ONLY = ['tool_use', 'server_tool_use', 'thinking', 'redacted_thinking'];
const USER_ONLY = ['tool_result', 'document'];

/** Yields what the API would object to in a request's messages. */
export function* messageProblems(
  request: Request,
  rounds: Round[],
  isResumable: (block: Block) => boolean,
): Generator<string> {
  if (request.messages.length > MOST_MESSAGES)
    yield `messages: at most ${MOST_MESSAGES} messages are allowed`;
  for (const [index, { content }] of request.messages.entries()) {
    if (!content?.length) yield `messages.${index}: all messages must have non-empty content`;
  }

  const ids = new Set<string>();
  let open: string[] = [];
  for (const [position, round] of rounds.entries()) {
    const { role, blocks, index } = round;
    const [before, after] = [rounds[position - 1], rounds[position + 1]];
    const problems = [
      ...blocks.flatMap((block) => [...blockProblems(block, role)]),
      ...pairingProblems(before, round),
    ];
    for (const { id } of toolUsesIn(blocks)) {
      if (ids.has(id)) problems.push('`tool_use` ids must be unique');
      ids.add(id);
    }
    if (role === 'system' && (before?.role !== 'user' || after?.role === 'user')) {
      problems.push(
        'a system message must follow a user message, and come before an assistant message or last',
      );
    }
    if (role === 'assistant') open = openServerCalls(blocks, open);
    else if (open.length > 0 && blocks.some(({ type }) => type !== 'tool_result')) {
      problems.push(`server tool use ${open[0]} was found without a corresponding result block`);
    }
    for (const problem of problems) yield `messages.${index}: ${problem}`;
  }

  const last = rounds.at(-1)!;
  if (last.role !== 'assistant') return;
  const block = last.blocks.at(-1)!;
  if (toolUsesIn(last.blocks).length > 0)
    yield 'messages: `tool_use` ids were found without `tool_result` blocks';
  if (block.type === 'text' && /\s$/.test(block.text))
    yield 'messages: final assistant content cannot end with whitespace';
  if (
    !findModel(request.model)?.prefill &&
    open.length === 0 &&
    block.type !== 'compaction' &&
    !isResumable(block)
  ) {
    yield 'messages: this model does not support prefill; the conversation must end with a user message';
  }
}

function* blockProblems(block: Block, role: string): Generator<string> {
  if ((role === 'assistant' ? USER_ONLY : ASSISTANT_ONLY).includes(block.type)) {
    yield `\`${block.type}\` blocks are not allowed in ${role} messages`;
  }
  if (block.type === 'text') {
    if (!block.text?.trim()) yield 'text content blocks must contain non-whitespace text';
    if (role === 'user' && block.citations?.length)
      yield 'text with citations is not allowed in user messages';
  }
  if (block.type === 'tool_use' && !ID.test(block.id ?? '')) yield `tool_use.id must match ${ID.source}`;
  if (block.type === 'thinking' && 'cache_control' in block) yield 'cache_control cannot be set on thinking';
  if (block.type !== 'tool_result') return;

  const inner = block.content ? toBlocks(block.content as Content) : [];
  if (block.is_error && inner.length === 0) yield 'content cannot be empty if `is_error` is true';
  if (block.is_error && inner.some(({ type }) => type !== 'text'))
    yield 'all content must be text if `is_error` is true';
  if (block.is_error && block.status) yield '`status` cannot be combined with `is_error`';
  for (const part of inner) yield* blockProblems(part, 'user');
}

function* pairingProblems(before: Round | undefined, { blocks }: Round): Generator<string> {
  const calls = new Map(toolUsesIn(before?.blocks ?? []).map((call) => [call.id, call]));
  for (const [index, block] of blocks.entries()) {
    if (block.type !== 'tool_result') continue;
    const call = calls.get(block.tool_use_id);
    if (!call) yield `unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${block.tool_use_id}`;
    else if ((call.toolset_name ?? null) !== (block.toolset_name ?? null))
      yield '`toolset_name` must be that of the call';
    if (index > 0 && blocks[index - 1]!.type !== 'tool_result')
      yield '`tool_result` blocks must come before other content';
    calls.delete(block.tool_use_id);
  }
  if (calls.size > 0) {
    yield `\`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...calls.keys()].join(', ')}`;
  }
}
