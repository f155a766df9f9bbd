import { Kysely, PostgresDialect, sql } from 'kysely';
import retry from 'p-retry';
import type { Connection, Dialect, Tables } from './schema';

const dialect: Dialect = {
  serial: 'bigint generated always as identity primary key',
  lockSchema: [`select pg_advisory_xact_lock(hashtext('perdure'))`],
  scrub: [],
  unsynced: (db, work) =>
    db.transaction().execute(async (tx) => {
      await sql`set local synchronous_commit = off`.execute(tx);
      return work(tx);
    }),
};

export async function connectToPostgres(url: string): Promise<Connection> {
  const { Pool } = (await import('pg')).default;
  const pool = new Pool({
    connectionString: url,
    application_name: 'perdure',
    connectionTimeoutMillis: 10_000,
    // A frozen worker must not keep a conversation's lock.
    idle_in_transaction_session_timeout: 10_000,
  });
  // A broken connection fails its query and leaves the pool. Unheard, its event would end the process.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  (await pool.connect()).release();

  // Waiting out a restart keeps it from using up the few attempts that a tool has.
  const patient = {
    connect: () =>
      retry(
        () =>
          pool
            .connect()
            .catch((error: Error) => Promise.reject(pool.ending ? new retry.AbortError(error) : error)),
        {
          retries: 60,
          minTimeout: 100,
          maxTimeout: 1000,
        },
      ),
    end: () => pool.end(),
  };
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool: patient }) });
  return { db, dialect, release: () => db.destroy() };
}
