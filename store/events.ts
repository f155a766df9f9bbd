import type { LiveEvent, Progress } from '../protocol/events';
import { decode, encode, now, type Db } from './schema';

export interface TurnEvent {
  conversationId: string;
  turnId: string;
  event: Progress;
}

const ROWS_AT_ONCE = 1000;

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

  async after(seq: number, conversationId: string, turnId?: string): Promise<LiveEvent[]> {
    const rows = await this.db
      .selectFrom('events')
      .select(['seq', 'turn_id', 'data'])
      .where((eb) => eb.and({ conversation_id: conversationId, turn_id: turnId }))
      .where('seq', '>', seq)
      .orderBy('seq')
      .limit(ROWS_AT_ONCE)
      .execute();
    return rows.map((row) => ({ seq: Number(row.seq), turnId: row.turn_id, ...decode<Progress>(row) }));
  }

  async dropBefore(time: string): Promise<void> {
    await this.db.deleteFrom('events').where('at', '<', time).execute();
  }
}
