import { sql, type SelectQueryBuilder } from 'kysely';
import type { Block, Content } from '../protocol/content';
import { totalSpend, type Limit, type Spend, type TurnResult } from '../protocol/turn';
import { decode, encode, now, type Db, type Tables } from './schema';

interface Progress extends Spend {
  /** The last step whose input is in the transcript. */
  prepared?: number;
  /** Overrides the agent's limit on a turn. */
  limit?: Limit;
  /** What Perdure has to say, in a turn that a subagent's late result started. */
  report?: Block[];
  /** The value of a reply that has passed its checks. */
  output?: unknown;
}

export interface TurnRecord extends Progress {
  id: string;
  startedAt: string | null;
  result?: TurnResult;
}

/** A turn starts from a message, a retry, or a decided change whose id it takes, and ends with a result. */
export class Turns {
  constructor(private readonly db: Db) {}

  async get(conversationId: string, id: string): Promise<TurnRecord | undefined> {
    return (await this.records(this.of(conversationId).where('id', '=', id)))[0];
  }

  async latest(conversationId: string): Promise<TurnRecord | undefined> {
    return (await this.records(this.of(conversationId).orderBy('position', 'desc').limit(1)))[0];
  }

  all(conversationId: string): Promise<TurnRecord[]> {
    return this.records(this.of(conversationId).orderBy('position'));
  }

  /** The oldest hundred. */
  unfinished(conversationId: string): Promise<TurnRecord[]> {
    return this.records(this.of(conversationId).where('result', 'is', null).orderBy('position').limit(100));
  }

  async content(conversationId: string, id: string): Promise<Content | undefined> {
    const row = await this.of(conversationId).select('content').where('id', '=', id).executeTakeFirst();
    return row?.content ? (JSON.parse(row.content) as Content) : undefined;
  }

  /** When a worker last took up a person's message. */
  async lastHeardAt(conversationId: string): Promise<string> {
    const [last] = await this.records(
      this.messages(conversationId).where('started_at', 'is not', null).limit(1),
    );
    return last?.startedAt ?? '';
  }

  /** The last messages that Claude had not seen by `time`, oldest first, with their replies. */
  async saidSince(
    conversationId: string,
    time: string,
    limit: number,
  ): Promise<{ content: Content; reply?: string }[]> {
    const rows = await this.messages(conversationId)
      .select(['content', 'result'])
      .where((eb) => eb('started_at', 'is', null).or('started_at', '>', time))
      .limit(limit)
      .execute();
    return rows.reverse().map(({ content, result }) => ({
      content: JSON.parse(content!) as Content,
      reply: result ? (JSON.parse(result) as TurnResult).text : undefined,
    }));
  }

  /** Does nothing if the turn exists. */
  async add(
    conversationId: string,
    id: string,
    content?: Content,
    fields: Pick<Progress, 'limit' | 'report'> = {},
  ): Promise<void> {
    await this.db
      .insertInto('turns')
      .values({
        conversation_id: conversationId,
        id,
        position: this.of(conversationId).select(sql<number>`coalesce(max(position), 0) + 1`.as('next')),
        content: content === undefined ? null : encode(content),
        data: encode({ ...totalSpend([]), ...fields } satisfies Progress),
      })
      .onConflict((conflict) => conflict.columns(['conversation_id', 'id']).doNothing())
      .execute();
  }

  /** Saving a turn starts it. */
  async save(conversationId: string, { id, startedAt, result, ...progress }: TurnRecord): Promise<void> {
    await this.db
      .updateTable('turns')
      .set({ started_at: startedAt ?? now(), result: result ? encode(result) : null, data: encode(progress) })
      .where((eb) => eb.and({ conversation_id: conversationId, id }))
      .execute();
  }

  /** Copies the turns that have ended, of those that had started by `time`. */
  async copy(from: string, to: string, time: string): Promise<void> {
    await sql`insert into turns (conversation_id, id, position, started_at, data, result, content)
              select ${to}, id, position, started_at, data, result, content from turns
              where conversation_id = ${from} and result is not null and started_at <= ${time}`.execute(
      this.db,
    );
  }

  private of(conversationId: string): Query {
    return this.db.selectFrom('turns').where('conversation_id', '=', conversationId);
  }

  private messages(conversationId: string): Query {
    return this.of(conversationId).where('content', 'is not', null).orderBy('position', 'desc');
  }

  private async records(query: Query): Promise<TurnRecord[]> {
    const rows = await query.select(['conversation_id', 'id', 'started_at', 'result', 'data']).execute();
    return rows.map((row) => ({
      ...decode<Progress>(row),
      id: row.id,
      startedAt: row.started_at,
      // A fork's turns are copies, which name the original.
      result: row.result
        ? { ...(JSON.parse(row.result) as TurnResult), conversationId: row.conversation_id }
        : undefined,
    }));
  }
}

type Query = SelectQueryBuilder<Tables, 'turns', object>;
