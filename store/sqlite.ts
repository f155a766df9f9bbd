import { closeSync, mkdirSync, openSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import Database from 'better-sqlite3';
import { Kysely, sql, SqliteDialect, SqliteQueryCompiler, type LimitNode, type ValueNode } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Connection, Db, Dialect, Tables } from './schema';

const dialect: Dialect = {
  serial: 'integer primary key autoincrement',
  lockSchema: [],
  scrub: ['pragma wal_checkpoint(truncate)'],
  unsynced: (db, work) =>
    db.connection().execute(async (connection) => {
      await sql`pragma synchronous = NORMAL`.execute(connection);
      try {
        return await connection.transaction().execute(work);
      } finally {
        await sql`pragma synchronous = FULL`.execute(connection);
      }
    }),
};

/** Given a parameter for its limit, SQLite plans a query afresh each time that it runs. */
class LiteralLimits extends SqliteQueryCompiler {
  protected override visitLimit({ limit }: LimitNode): void {
    this.append('limit ');
    this.appendImmediateValue((limit as ValueNode).value);
  }
}

// One connection a file: a second would block the thread on a lock that only this thread can release.
const connections = new Map<string, { db: Db; users: number }>();

export function connectToSqlite(file: string): Connection {
  mkdirSync(dirname(file), { recursive: true });
  createPrivately(file);
  const path = realpathSync(file);
  const shared = connections.get(path) ?? { db: open(path), users: 0 };
  connections.set(path, shared);
  shared.users++;
  return {
    db: shared.db,
    dialect,
    async release(): Promise<void> {
      if (--shared.users > 0) return;
      connections.delete(path);
      await shared.db.destroy();
    },
  };
}

/** Never opens an existing file: closing any descriptor would drop this process's locks on it. */
function createPrivately(file: string): void {
  try {
    closeSync(openSync(file, 'wx', 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

function open(path: string): Db {
  const database = new Database(path, { timeout: 30_000 });
  database.pragma('journal_mode = WAL');
  database.pragma('synchronous = FULL');
  database.pragma('foreign_keys = ON');
  database.pragma('secure_delete = ON');
  const statements = new LRUCache<string, Database.Statement>({
    max: 200,
    memoMethod: (text) => database.prepare(text),
  });
  const cached = {
    // A pragma takes effect as it is prepared.
    prepare: (text: string) => (text.startsWith('pragma') ? database.prepare(text) : statements.memo(text)),
    close: () => database.close(),
  };
  const sqlite = new SqliteDialect({ database: cached });
  sqlite.createQueryCompiler = () => new LiteralLimits();
  return new Kysely<Tables>({ dialect: sqlite });
}
