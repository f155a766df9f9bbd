import type { SelectQueryBuilder } from 'kysely';
import { isOpen, type Change, type ChangeStatus, type StatusEntry } from '../protocol/change';
import type { CallAt } from './calls';
import type { Events } from './events';
import { decode, encode, now, type Db, type Tables } from './schema';

export interface ChangeRecord extends Change {
  /** Perdure's own bookkeeping, which callers never see. */
  internal: {
    at: CallAt;
    /** How many times this call was staged before. */
    staging: number;
    firstStagedAt: string;
    rootTurnId?: string;
    /** Its turn ended while it waited, so its decision starts a turn. */
    deferred?: boolean;
    /** The status that Claude last heard of. */
    told?: ChangeStatus;
    /** How many entries of `history` need no more delivering to `onChange`. */
    notified: number;
  };
}

export interface ChangeFilter {
  status?: ChangeStatus[];
  agent?: string;
  tool?: string;
  conversationId?: string;
  decidedBy?: string;
  /** The id of the last change on the page before. */
  after?: string;
  limit: number;
}

export function toChange(record: ChangeRecord): Change {
  const change: Change & Partial<ChangeRecord> = { ...record };
  delete change.internal;
  return change;
}

export const isNewsToClaude = ({ status, internal }: ChangeRecord): boolean =>
  !isOpen(status) && status !== 'superseded' && internal.told !== status;

const TROUBLE: ChangeStatus[] = ['rejected', 'expired', 'failed', 'uncertain'];

const isActive = (change: ChangeRecord): boolean =>
  isOpen(change.status) ||
  change.status === 'uncertain' ||
  change.internal.deferred === true ||
  isNewsToClaude(change);

export class Changes {
  constructor(
    private readonly db: Db,
    private readonly events: Events,
  ) {}

  async get(id: string): Promise<ChangeRecord | undefined> {
    return (await this.read(this.db.selectFrom('changes').where('id', '=', id)))[0];
  }

  /** A call has one change for each time it was staged; this is the last. */
  async forCall(conversationId: string, [position, nth]: CallAt): Promise<ChangeRecord | undefined> {
    const query = this.of(conversationId).where((eb) => eb.and({ position, nth }));
    return (await this.read(query.orderBy('staging', 'desc').limit(1)))[0];
  }

  /** With those of its subagents, if it is the user's conversation. */
  pending(conversationId: string): Promise<ChangeRecord[]> {
    const query = this.db
      .selectFrom('changes')
      .where((eb) =>
        eb.or([
          eb.and({ root_id: conversationId, status: 'pending' }),
          eb.and({ conversation_id: conversationId, active: 1, status: 'pending' }),
        ]),
      );
    return this.read(query.orderBy('staged_at').orderBy('id'));
  }

  /** The changes that are open, uncertain, or owed a turn or a word to Claude, in call order. */
  active(conversationId: string): Promise<ChangeRecord[]> {
    return this.read(this.flagged(conversationId, 'active'));
  }

  /** The changes with statuses that `onChange` has yet to hear of. */
  unnotified(conversationId: string, limit: number = Number.MAX_SAFE_INTEGER): Promise<ChangeRecord[]> {
    return this.read(this.flagged(conversationId, 'unnotified').limit(limit));
  }

  /** Of a user's conversation and all its subagents', the changes that may yet happen, or may have. */
  unsettled(rootId: string): Promise<ChangeRecord[]> {
    return this.read(this.under(rootId).where('status', 'in', ['pending', 'approved', 'uncertain']));
  }

  /** Of the same, those that became rejected, expired, failed or uncertain at `time` or later. */
  troubledSince(rootId: string, time: string): Promise<ChangeRecord[]> {
    return this.read(this.under(rootId).where('troubled_at', '>=', time));
  }

  /** Oldest first. */
  list({
    status,
    after,
    limit,
    agent,
    tool,
    conversationId,
    decidedBy,
  }: ChangeFilter): Promise<ChangeRecord[]> {
    let query = this.db.selectFrom('changes').where((eb) => eb.and({ agent, tool, decided_by: decidedBy }));
    if (conversationId !== undefined) {
      query = query.where((eb) => eb.or({ conversation_id: conversationId, root_id: conversationId }));
    }
    if (status) query = query.where('status', 'in', status);
    if (after !== undefined) {
      const last = this.db.selectFrom('changes').select(['staged_at', 'id']).where('id', '=', after);
      query = query.where((eb) => eb(eb.refTuple('staged_at', 'id'), '>', last.$asTuple('staged_at', 'id')));
    }
    return this.read(query.orderBy('staged_at').orderBy('id').limit(limit));
  }

  /** How many changes each agent has of each of these statuses, and when the oldest was staged. */
  async tally(
    statuses: ChangeStatus[],
  ): Promise<{ agent: string; status: string; count: number; oldest: string }[]> {
    const rows = await this.db
      .selectFrom('changes')
      .select(({ fn }) => ['agent', 'status', fn.countAll().as('count'), fn.min('staged_at').as('oldest')])
      .where('status', 'in', statuses)
      .groupBy(['agent', 'status'])
      .execute();
    return rows.map((row) => ({ ...row, count: Number(row.count) }));
  }

  /** Gives a change its next status, on record. */
  async move(
    change: ChangeRecord,
    status: ChangeStatus,
    entry: Partial<Omit<StatusEntry, 'status'>> = {},
  ): Promise<ChangeRecord> {
    const moved = { ...change, status, history: [...change.history, { status, at: now(), ...entry }] };
    await this.save(moved);
    const { conversationId, turnId, id: changeId } = change;
    const event = { type: 'change', changeId, status } as const;
    const root = change.rootConversationId
      ? [{ conversationId: change.rootConversationId, turnId: change.internal.rootTurnId!, event }]
      : [];
    await this.events.add([{ conversationId, turnId, event }, ...root]);
    return moved;
  }

  async mark({ id }: Change, marks: Partial<ChangeRecord['internal']>): Promise<void> {
    const change = (await this.get(id))!;
    await this.save({ ...change, internal: { ...change.internal, ...marks } });
  }

  private async save(change: ChangeRecord): Promise<void> {
    const { at, staging, notified } = change.internal;
    const row = {
      id: change.id,
      conversation_id: change.conversationId,
      position: at[0],
      nth: at[1],
      staging,
      root_id: change.rootConversationId ?? change.conversationId,
      agent: change.agent,
      tool: change.tool,
      status: change.status,
      staged_at: change.stagedAt,
      troubled_at: change.history.find(({ status }) => TROUBLE.includes(status))?.at ?? null,
      decided_by: change.decidedBy ?? null,
      active: Number(isActive(change)),
      unnotified: Number(notified < change.history.length),
      data: encode(change),
    };
    await this.db
      .insertInto('changes')
      .values(row)
      .onConflict((conflict) => conflict.column('id').doUpdateSet(row))
      .execute();
  }

  private flagged(conversationId: string, flag: 'active' | 'unnotified'): Query {
    return this.of(conversationId).where(flag, '=', 1).orderBy('position').orderBy('nth').orderBy('staging');
  }

  private under(rootId: string): Query {
    return this.db.selectFrom('changes').where('root_id', '=', rootId);
  }

  private of(conversationId: string): Query {
    return this.db.selectFrom('changes').where('conversation_id', '=', conversationId);
  }

  private async read(query: Query): Promise<ChangeRecord[]> {
    return (await query.select('data').execute()).map(decode<ChangeRecord>);
  }
}

type Query = SelectQueryBuilder<Tables, 'changes', object>;
