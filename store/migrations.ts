import { randomBytes } from 'node:crypto';
import { sql } from 'kysely';
import { SetupFailed } from '../protocol/errors';
import type { Connection, Db, Dialect } from './schema';

export type Migration = (dialect: Dialect) => string[];

const OWNER = 'conversation_id text not null references conversations on delete cascade';

/** A store's version is the number of these that it has had. A released one is never edited. */
export const MIGRATIONS: Migration[] = [
  ({ serial }) => [
    `create table conversations (
       id text primary key, parent_id text references conversations on delete cascade,
       agent text not null, updated_at text not null, data text not null)`,
    `create index conversations_by_time on conversations (updated_at, id)`,
    `create index conversations_by_parent on conversations (parent_id)`,
    `create table definitions (${OWNER} primary key, data text not null)`,
    `create table turns (
       ${OWNER}, id text not null, position integer not null,
       started_at text, data text not null, result text, content text,
       primary key (conversation_id, id), unique (conversation_id, position))`,
    `create index turns_unfinished on turns (conversation_id, position) where result is null`,
    `create table entries (
       ${OWNER}, position integer not null,
       turn_id text not null, step integer not null, role text not null, data text not null,
       primary key (conversation_id, position))`,
    `create unique index responses on entries (conversation_id, turn_id, step) where role = 'assistant'`,
    `create table calls (
       ${OWNER}, position integer not null, nth integer not null, data text not null,
       primary key (conversation_id, position, nth))`,
    `create table changes (
       id text primary key, ${OWNER}, root_id text not null,
       position integer not null, nth integer not null, staging integer not null,
       agent text not null, tool text not null, status text not null, staged_at text not null,
       troubled_at text, decided_by text, active integer not null, unnotified integer not null,
       data text not null,
       unique (conversation_id, position, nth, staging))`,
    `create index changes_inbox on changes (status, staged_at, id)`,
    `create index changes_active on changes (conversation_id, active, position, nth, staging)`,
    `create index changes_unnotified on changes (conversation_id, unnotified, position, nth, staging)`,
    `create index changes_troubled on changes (root_id, troubled_at)`,
    `create index changes_by_time on changes (staged_at, id)`,
    `create index changes_by_root on changes (root_id, status)`,
    `create table decisions (
       change_id text not null references changes on delete cascade,
       id text not null, at text not null, data text not null,
       primary key (change_id, id))`,
    `create table events (
       seq ${serial},
       ${OWNER}, turn_id text not null, at text not null, data text not null)`,
    `create index events_by_conversation on events (conversation_id, seq)`,
    `create table memories (scope text primary key, data text not null)`,
  ],
];

/** Brings a store up to date and returns its identity. Several processes may do so at once. */
export async function migrate(
  { db, dialect }: Connection,
  migrations: Migration[] = MIGRATIONS,
): Promise<string> {
  // A new store has no such table. Any other fault will show again below.
  const found = await db
    .selectFrom('perdure')
    .selectAll()
    .executeTakeFirst()
    .catch(() => undefined);
  if (found?.version === migrations.length) return found.id;

  const firstTime = [
    ...dialect.lockSchema,
    'create table if not exists perdure (id text not null, version integer not null)',
  ];
  await db.transaction().execute((tx) => run(tx, firstTime));
  return db.transaction().execute(async (tx) => {
    await run(tx, dialect.lockSchema);
    // In SQLite it is this write that takes the lock.
    await sql`insert into perdure select ${randomBytes(6).toString('hex')}, 0
              where not exists (select 1 from perdure)`.execute(tx);
    const { id, version } = await tx.selectFrom('perdure').selectAll().executeTakeFirstOrThrow();
    if (version > migrations.length) {
      throw new SetupFailed(`It has format ${version}, from a newer Perdure. Upgrade this one.`);
    }
    for (const migration of migrations.slice(version)) await run(tx, migration(dialect));
    await tx.updateTable('perdure').set({ version: migrations.length }).execute();
    return id;
  });
}

async function run(db: Db, statements: string[]): Promise<void> {
  for (const statement of statements) await sql.raw(statement).execute(db);
}
