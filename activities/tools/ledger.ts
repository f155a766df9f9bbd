// The moves that a call and its change can make. Each runs under the conversation's lock.
import { createHash } from 'node:crypto';
import { CHANGE_ID_PREFIX, isOpen, type ChangeStatus, type Preview } from '../../protocol/change';
import { cut, glimpse, textOf, callsIn, type ToolUse } from '../../protocol/content';
import type { CallState, ChangeSummary } from '../../protocol/steps';
import type { CallAt, CallRecord, CallResult } from '../../store/calls';
import type { ChangeRecord } from '../../store/changes';
import type { ConversationRecord } from '../../store/conversations';
import { now } from '../../store/schema';
import type { Records } from '../../store/store';
import { NOTES } from '../../protocol/notes';
import { errorResult } from './results';

/** One of Claude's calls, seen from the turn that is acting on it. */
export interface Call {
  conversation: ConversationRecord;
  turnId: string;
  at: CallAt;
  use: ToolUse;
}

export interface Standing {
  record?: CallRecord;
  change?: ChangeRecord;
}

const PREVIEW_CHARACTERS = 3000;

export const keyOf = ({ conversation, at }: Call): string => `${conversation.uid}-${at.join('-')}`;

export async function callAt(
  records: Records,
  conversation: ConversationRecord,
  turnId: string,
  at: CallAt,
): Promise<Call> {
  const entry = await records.entries.at(conversation.id, at[0]);
  return { conversation, turnId, at, use: callsIn(entry!.content)[at[1]]! };
}

export const standingOf = async (records: Records, { conversation, at }: Call): Promise<Standing> => ({
  record: await records.calls.get(conversation.id, at),
  change: await records.changes.forCall(conversation.id, at),
});

export const summaryOf = ({
  id,
  status,
  tool,
  input,
  preview,
  stagedAt,
  expiresAt,
  internal,
}: ChangeRecord): ChangeSummary => ({
  id,
  status,
  tool,
  input: glimpse(input),
  preview: abridged(preview),
  stagedAt,
  expiresAt,
  deferred: internal.deferred || undefined,
});

/** Cut field by field, so that long details cannot push out the changes. */
function abridged(preview: Preview): ChangeSummary['preview'] {
  if (JSON.stringify(preview).length <= PREVIEW_CHARACTERS) return preview;
  const changes = preview.changes.slice(0, 10).map(({ target, field, from, to }) => ({
    target: cut(target, 40),
    field: cut(field, 40),
    from: glimpse(from, 60),
    to: glimpse(to, 60),
  }));
  return {
    title: cut(preview.title, 200),
    details: preview.details && cut(preview.details, 300),
    changes,
    incomplete: true,
  };
}

/** Where a call stands, as the workflow is told. */
export function stateOf({ record, change }: Standing): CallState {
  if (record?.result) {
    const { content, isError } = record.result;
    const text = glimpse(textOf(content) || content.map(({ type }) => `[${type}]`).join(' '));
    return isError ? { state: 'done', error: text } : { state: 'done', result: text };
  }
  if (!change) return { state: 'clear' };
  if (change.status === 'uncertain') return { state: 'uncertain' };
  return isOpen(change.status)
    ? { state: 'staged', change: summaryOf(change) }
    : { state: 'done', error: change.status };
}

/** A change that has no status yet: `changes.move` gives it its first. */
export function draftChange(
  call: Call,
  fields: { input: unknown; preview?: Preview; expiresInMs?: number; replaces?: ChangeRecord },
): ChangeRecord {
  const { conversation, turnId, at, use } = call;
  const { input, preview = { title: use.name, changes: [] }, expiresInMs, replaces } = fields;
  const root = conversation.lineage?.at(-1);
  const staging = replaces ? replaces.internal.staging + 1 : 0;
  return {
    id:
      CHANGE_ID_PREFIX +
      createHash('sha256')
        .update(`${keyOf(call)}-${staging}`)
        .digest('hex')
        .slice(0, 16),
    status: 'pending',
    conversationId: conversation.id,
    rootConversationId: root?.id,
    turnId,
    agent: conversation.agent,
    context: conversation.context,
    tool: use.name,
    input,
    preview,
    stagedAt: now(),
    expiresAt: expiresInMs === undefined ? null : new Date(Date.now() + expiresInMs).toISOString(),
    supersedes: replaces?.id,
    history: [],
    internal: {
      at,
      staging,
      firstStagedAt: replaces?.internal.firstStagedAt ?? now(),
      rootTurnId: root?.turnId,
      notified: 0,
    },
  };
}

/** Gives a call its one result, and its change the status to match. A late result settles an uncertain one. */
export async function conclude(
  tx: Records,
  call: Call,
  result: CallResult,
  status: ChangeStatus,
  { alwaysOnRecord = false } = {},
): Promise<CallState> {
  const { record, change } = await standingOf(tx, call);
  if (record?.result) return stateOf({ record });
  const { id } = call.conversation;
  await tx.calls.save(id, call.at, { ...record, result });
  const event = { type: 'tool_result', tool: call.use.name, isError: result.isError } as const;
  await tx.events.add([{ conversationId: id, turnId: call.turnId, event }]);

  const moving = change ?? (alwaysOnRecord ? draftChange(call, { input: call.use.input }) : undefined);
  if (moving && (isOpen(moving.status) || moving.status === 'uncertain')) {
    await tx.changes.move(moving, status, {
      note: result.isError ? cut(textOf(result.content), 1000) : undefined,
    });
  }
  return stateOf({ record: { result } });
}

/**
 * Ends a call that has no result. If nobody has claimed it, `reason` becomes its result, which stops any
 * attempt still alive from claiming it. If somebody has, it is uncertain, and its step goes no further.
 */
export async function abandon(
  tx: Records,
  call: Call,
  reason: string,
  status: ChangeStatus,
): Promise<CallState> {
  const standing = await standingOf(tx, call);
  const { record, change } = standing;
  if (record?.result || (change && !isOpen(change.status))) return stateOf(standing);
  if (record?.child) return conclude(tx, call, errorResult(NOTES.subagentStopped), 'failed');
  if (!record) return conclude(tx, call, errorResult(reason), status);

  const note = 'It was cut short, and may have taken effect.';
  await tx.changes.move(change ?? draftChange(call, { input: call.use.input }), 'uncertain', { note });
  for (const other of await tx.changes.active(call.conversation.id)) {
    if (other.internal.at[0] !== call.at[0] || !isOpen(other.status)) continue;
    await abandon(
      tx,
      await callAt(tx, call.conversation, call.turnId, other.internal.at),
      NOTES.skipped,
      'withdrawn',
    );
  }
  return { state: 'uncertain' };
}
