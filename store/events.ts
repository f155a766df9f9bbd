import type { LiveEvent, Progress } from '../protocol/events';
import { decode, encode, now, type Db } from './schema';

export interface TurnEvent {
  conversationId: string;
  turnId: string;
  event: Progress;
}

const ROWS_AT_ONCE = 1000;
const MOST_NEWS = 10_000;

export class Events {
  constructor(private readonly db: Db) {}

  async add(events: TurnEvent[]): Promise<void> {
    const at = now();
    const rows = events.map(({ conversationId, turnId, event }) => ({
      conversation_id: conversationId,
      turn_id: turnId,
      at,
      data: encode(event),
    }));
    while (rows.length > 0) await this.db.insertInto('events').values(rows.splice(0, ROWS_AT_ONCE)).execute();
  }

  /** All that there are, oldest first. */
  async *after(seq: number, conversationId: string, turnId?: string): AsyncGenerator<LiveEvent> {
    const rows = await this.db
      .selectFrom('events')
      .select(['seq', 'turn_id', 'data'])
      .where((eb) => eb.and({ conversation_id: conversationId, turn_id: turnId }))
      .where('seq', '>', seq)
      .orderBy('seq')
      .limit(ROWS_AT_ONCE)
      .execute();
    for (const row of rows) yield { seq: Number(row.seq), turnId: row.turn_id, ...decode<Progress>(row) };
    if (rows.length === ROWS_AT_ONCE) yield* this.after(Number(rows.at(-1)!.seq), conversationId, turnId);
  }

  /** The conversations that have had an event after `seq`. Without one, only the latest. */
  async since(seq?: number): Promise<{ conversationId: string; seq: number }[]> {
    const all = this.db.selectFrom('events').select(['conversation_id', 'seq']).orderBy('seq', 'desc');
    const rows = await (
      seq === undefined ? all.limit(1) : all.where('seq', '>', seq).limit(MOST_NEWS)
    ).execute();
    return rows.map((row) => ({ conversationId: row.conversation_id, seq: Number(row.seq) }));
  }

  async dropBefore(time: string): Promise<void> {
    await this.db.deleteFrom('events').where('at', '<', time).execute();
  }
}
