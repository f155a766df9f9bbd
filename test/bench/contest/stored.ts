import Database from 'better-sqlite3';
import { Client } from 'pg';
import { sum } from '../measure';

/** The bytes of every value in a database, as it stores them: after any compression, without indexes. */
export const storedBytes = async (location: string) =>
  location.startsWith('postgres://') ? inPostgres(location) : inSqlite(location);

function inSqlite(file: string) {
  const db = new Database(file, { readonly: true });
  const columns = db
    .prepare(`select t.name, c.name from sqlite_schema t, pragma_table_info(t.name) c where t.type = 'table'`)
    .raw()
    .all() as string[][];
  const sizes = columns.map(([table, column]) =>
    Number(db.prepare(`select sum(octet_length("${column}")) from "${table}"`).pluck().get()),
  );
  db.close();
  return sum(sizes);
}

async function inPostgres(url: string) {
  const client = new Client(url);
  await client.connect();
  // Otherwise PostgreSQL would write this run out during the next contender's.
  await client.query('checkpoint');
  const { rows } = await client.query(`
    select format('select sum(pg_column_size(%I)) from %I.%I', column_name, table_schema, table_name) as query
    from information_schema.columns join information_schema.tables using (table_schema, table_name)
    where table_type = 'BASE TABLE' and table_schema not in ('pg_catalog', 'information_schema')`);
  const sizes = await client.query(rows.map(({ query }) => query).join(' union all ') || 'select 0 as sum');
  await client.end();
  return sum(sizes.rows.map((row) => Number(row.sum)));
}
