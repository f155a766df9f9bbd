// What Claude is told about its calls: at once as tool results, or later as news.
import { isDeepStrictEqual } from 'node:util';
import { isOpen } from '../../protocol/change';
import { callsIn, type Block, type ToolUse } from '../../protocol/content';
import type { Entry } from '../../protocol/transcript';
import type { CallResult } from '../../store/calls';
import { isNewsToClaude } from '../../store/changes';
import type { ConversationRecord } from '../../store/conversations';
import type { Records } from '../../store/store';
import { note, NOTES, outcomeOf } from '../../protocol/notes';
import { abandon, callAt, standingOf, type Call, type Standing } from '../tools/ledger';
import { fairLength, quoted, shown } from '../tools/results';

/** One result for each call of the transcript's last entry, however far that call got. */
export async function answerCalls(
  tx: Records,
  conversation: ConversationRecord,
  { length, entry: last }: { length: number; entry?: Entry },
): Promise<Block[]> {
  if (last?.role !== 'assistant') return [];
  const uses = callsIn(last.content);
  const results: CallResult[] = [];
  let whyNot = NOTES.notRun;

  for (const [index, use] of uses.entries()) {
    const call: Call = { conversation, turnId: last.turnId, at: [length - 1, index], use };
    let standing = await standingOf(tx, call);
    if (standing.change?.internal.deferred) {
      whyNot = NOTES.notRunYet;
      results.push({ content: [note(NOTES.stillPending(standing.change.id))], isError: false });
      continue;
    }
    if (standing.record?.deferred) {
      whyNot = NOTES.notRunYet;
      results.push({ content: [note(NOTES.subagentWaiting)], isError: false });
      continue;
    }
    if (!standing.record?.result) {
      const followsFailure =
        use.toolset_name &&
        results.some(({ isError }, earlier) => isError && uses[earlier]!.name === use.name);
      await abandon(tx, call, followsFailure ? NOTES.afterFailure : whyNot, 'withdrawn');
      standing = await standingOf(tx, call);
    }
    if (standing.change) await tx.changes.mark(standing.change, { told: standing.change.status });
    if (standing.change?.status === 'uncertain') whyNot = NOTES.skipped;
    results.push(describe(use, standing));
  }
  const most = fairLength(results, last.model);
  return results.map((result, index) => toResultBlock(uses[index]!, shown(result, most), result.isError));
}

/** What has become of changes since Claude last heard, other than those that will get a turn of their own. */
export async function takeNews(tx: Records, conversation: ConversationRecord): Promise<Block[]> {
  const news: Block[] = [];
  for (const change of await tx.changes.active(conversation.id)) {
    if (!isNewsToClaude(change) || change.internal.deferred) continue;
    const call = await callAt(tx, conversation, change.turnId, change.internal.at);
    const standing = await standingOf(tx, call);
    news.push(note(NOTES.news(change)), ...quoted(describe(call.use, standing)));
    await tx.changes.mark(change, { told: change.status });
  }
  return news;
}

/** Makes the store agree with the workflow on what is deferred, and withdraws every other open change. */
export async function keepOnly(
  tx: Records,
  conversation: ConversationRecord,
  deferred: string[],
): Promise<void> {
  for (const change of await tx.changes.active(conversation.id)) {
    if (deferred.includes(change.id)) {
      if (!change.internal.deferred) await tx.changes.mark(change, { deferred: true });
    } else if (isOpen(change.status)) {
      const call = await callAt(tx, conversation, change.turnId, change.internal.at);
      // A subagent that goes on alone settles its own change.
      if (!(await standingOf(tx, call)).record?.deferred) await abandon(tx, call, NOTES.notRun, 'withdrawn');
    }
  }
  for (const change of await tx.changes.active(conversation.id)) {
    if (change.internal.deferred && !deferred.includes(change.id))
      await tx.changes.mark(change, { deferred: false });
  }
}

function describe(use: ToolUse, { record, change }: Standing): CallResult {
  const result = record?.result ?? {
    content: [note(outcomeOf(change!))],
    isError: change!.status !== 'applied',
  };
  const edited = change && !isDeepStrictEqual(change.input, use.input);
  return edited ? { ...result, content: [note(NOTES.edited(change.input)), ...result.content] } : result;
}

function toResultBlock({ id, toolset_name, caller }: ToolUse, content: Block[], isError: boolean): Block {
  // Code that calls a tool can only be handed text.
  const usable = caller && caller.type !== 'direct' ? content.map(asText) : content;
  const [only] = usable;
  return {
    type: 'tool_result',
    tool_use_id: id,
    content: usable.length === 1 && only?.type === 'text' ? only.text : usable,
    ...(isError && { is_error: true }),
    ...(toolset_name && { toolset_name }),
  } as Block;
}

const asText = (block: Block): Block =>
  block.type === 'text' ? block : note(`A ${block.type} was left out here.`);
