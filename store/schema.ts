import type { Generated, Kysely } from 'kysely';

/** Columns exist to be searched; the rest of a record is JSON in `data`. Times are ISO 8601. */
export interface Tables {
  perdure: { id: string; version: number };
  conversations: { id: string; parent_id: string | null; agent: string; updated_at: string; data: string };
  definitions: { conversation_id: string; data: string };
  turns: {
    conversation_id: string;
    id: string;
    position: number;
    started_at: string | null;
    content: string | null;
    result: string | null;
    data: string;
  };
  entries: {
    conversation_id: string;
    position: number;
    turn_id: string;
    step: number;
    role: string;
    data: string;
  };
  calls: { conversation_id: string; position: number; nth: number; data: string };
  changes: {
    id: string;
    conversation_id: string;
    position: number;
    nth: number;
    staging: number;
    root_id: string;
    agent: string;
    tool: string;
    status: string;
    staged_at: string;
    decided_by: string | null;
    troubled_at: string | null;
    active: number;
    unnotified: number;
    data: string;
  };
  memories: { scope: string; data: string };
  decisions: { change_id: string; id: string; at: string; data: string };
  events: { seq: Generated<number>; conversation_id: string; turn_id: string; at: string; data: string };
}

export type Db = Kysely<Tables>;

/** All that differs between the two databases. */
export interface Dialect {
  serial: string;
  /** Keeps other processes from migrating until this transaction ends. */
  lockSchema: string[];
  /** Removes deleted rows from wherever else the database has them. */
  scrub: string[];
  /** A transaction that does not wait for the disk. It is durable once any later one is. */
  unsynced<T>(db: Db, work: (tx: Db) => Promise<T>): Promise<T>;
}

export interface Connection {
  db: Db;
  dialect: Dialect;
  release(): Promise<void>;
}

/** The API refuses a lone surrogate, and what Claude is sent comes from the store. */
export const encode = (value: unknown): string => wellFormed(JSON.stringify(value));

export const wellFormed = (json: string): string =>
  // JSON.stringify escapes a surrogate only when it is lone. Matching `\\` keeps escapes aligned.
  json.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (escape) => (escape.length === 2 ? escape : '\uFFFD'));

export const decode = <T>({ data }: { data: string }): T => JSON.parse(data) as T;

export const now = (): string => new Date().toISOString();
