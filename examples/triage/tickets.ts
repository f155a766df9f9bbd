import Database from 'better-sqlite3';
import type { Triaged } from './triage';

export interface Ticket {
  id: number;
  text: string;
}

export interface TicketActivities {
  nextTickets(limit: number): Promise<Ticket[]>;
  saveResult(id: number, result: Triaged): Promise<void>;
}

/** Of a long ticket, each end is read: the request often follows a pasted log. A hundred then fit in a payload. */
const CHARACTERS_AT_AN_END = 1500;

/** The help desk's own database. Perdure knows nothing of it. */
export class Tickets {
  private readonly db: Database.Database;

  constructor(file: string) {
    this.db = new Database(file);
    this.db.exec(`
      pragma journal_mode = wal;
      create table if not exists tickets (id integer primary key, text text not null, result text);
      create index if not exists waiting on tickets (id) where result is null`);
  }

  readonly activities: TicketActivities = {
    nextTickets: (limit) => {
      const sql = `
        select id, iif(length(text) > 2 * :end, substr(text, 1, :end) || ' […] ' || substr(text, -:end), text) as text
        from tickets where result is null order by id limit :limit`;
      return Promise.resolve(this.db.prepare<object, Ticket>(sql).all({ end: CHARACTERS_AT_AN_END, limit }));
    },
    // An activity can run twice, so only the first result is kept.
    saveResult: (id, result) => {
      this.db
        .prepare('update tickets set result = ? where id = ? and result is null')
        .run(JSON.stringify(result), id);
      return Promise.resolve();
    },
  };

  add(texts: string[]): void {
    const insert = this.db.prepare('insert into tickets (text) values (?)');
    this.db.transaction(() => texts.forEach((text) => insert.run(text)))();
  }

  results(): (Triaged & { id: number })[] {
    return this.db
      .prepare<[], { id: number; result: string }>('select id, result from tickets where result is not null')
      .all()
      .map(({ id, result }) => ({ id, ...(JSON.parse(result) as Triaged) }));
  }

  close(): void {
    this.db.close();
  }
}
