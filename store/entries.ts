import { sql, type SelectQueryBuilder } from 'kysely';
import { MOST_RECOVERIES } from '../protocol/stop-reasons';
import type { AssistantEntry, Entry } from '../protocol/transcript';
import { decode, encode, type Db, type Tables } from './schema';

/** A transcript: immutable entries at consecutive positions from 0. */
export class Entries {
  constructor(private readonly db: Db) {}

  async read(conversationId: string, from: number = 0): Promise<{ entries: Entry[]; size: number }> {
    const rows = await this.of(conversationId).where('position', '>=', from).orderBy('position').execute();
    return { entries: rows.map(decode<Entry>), size: rows.reduce((sum, { data }) => sum + data.length, 0) };
  }

  async at(conversationId: string, position: number): Promise<Entry | undefined> {
    const row = await this.of(conversationId).where('position', '=', position).executeTakeFirst();
    return row && decode(row);
  }

  async last(conversationId: string): Promise<{ length: number; entry?: Entry }> {
    const row = await this.of(conversationId)
      .select('position')
      .orderBy('position', 'desc')
      .limit(1)
      .executeTakeFirst();
    return row ? { length: row.position + 1, entry: decode(row) } : { length: 0 };
  }

  async length(conversationId: string): Promise<number> {
    const last = await this.of(conversationId)
      .clearSelect()
      .select('position')
      .orderBy('position', 'desc')
      .limit(1)
      .executeTakeFirst();
    return last ? last.position + 1 : 0;
  }

  async response(conversationId: string, turnId: string, step: number): Promise<AssistantEntry | undefined> {
    const row = await this.responses(conversationId, turnId).where('step', '=', step).executeTakeFirst();
    return row && decode(row);
  }

  /** Enough of a turn's last responses to hold its reply, oldest first. */
  async lastResponses(conversationId: string, turnId: string): Promise<AssistantEntry[]> {
    const rows = await this.responses(conversationId, turnId)
      .orderBy('step', 'desc')
      .limit(MOST_RECOVERIES + 1)
      .execute();
    return rows.reverse().map(decode<AssistantEntry>);
  }

  /** Fails if the position is taken. */
  async append(conversationId: string, position: number, entries: Entry[]): Promise<void> {
    if (entries.length === 0) return;
    const rows = entries.map((entry, index) => ({
      conversation_id: conversationId,
      position: position + index,
      turn_id: entry.turnId,
      step: entry.step,
      role: entry.role,
      data: encode(entry),
    }));
    await this.db.insertInto('entries').values(rows).execute();
  }

  /** Copies, with the results of its calls, as much of a transcript as belongs to the turns that `to` has. */
  async copy(from: string, to: string): Promise<void> {
    const end = sql`(select max(position) from entries where conversation_id = ${from}
                     and turn_id in (select id from turns where conversation_id = ${to}))`;
    await sql`insert into entries (conversation_id, position, turn_id, step, role, data)
              select ${to}, position, turn_id, step, role, data from entries
              where conversation_id = ${from} and position <= ${end}`.execute(this.db);
    await sql`insert into calls (conversation_id, position, nth, data)
              select ${to}, position, nth, data from calls
              where conversation_id = ${from} and position <= ${end}`.execute(this.db);
  }

  private of(conversationId: string): Query {
    return this.db.selectFrom('entries').select('data').where('conversation_id', '=', conversationId);
  }

  /** The role is a literal so that the partial index applies. */
  private responses(conversationId: string, turnId: string): Query {
    return this.of(conversationId).where('turn_id', '=', turnId).where('role', '=', sql.lit('assistant'));
  }
}

type Query = SelectQueryBuilder<Tables, 'entries', { data: string }>;
