const { execFile } = require('node:child_process');
const { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { dirname, join } = require('node:path');
const { promisify } = require('node:util');
const { Client } = require('pg');
const which = require('which');
const { freePort } = require('../../dist/workers/embedded-temporal');

const DEBIAN = '/usr/lib/postgresql';
const NOBODY = 65534;

function findPrograms() {
  const debian = existsSync(DEBIAN)
    ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin/initdb'))
    : [];
  const initdb = which.sync('initdb', { nothrow: true }) ?? debian.findLast(existsSync);
  return initdb && dirname(initdb);
}

/** A throwaway PostgreSQL on loopback, or undefined where none is installed. */
exports.startPostgres = async () => {
  const programs = findPrograms();
  if (!programs) return undefined;
  const folder = mkdtempSync(join(tmpdir(), 'perdure-postgres-'));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const run = (program, ...args) =>
    promisify(execFile)(join(programs, program), ['-D', 'data', ...args], { cwd: folder, ...user });

  const port = await freePort();
  await run('initdb', '--username=perdure', '--auth=trust', '--encoding=UTF8', '--no-locale', '--no-sync');
  const start = () => run('pg_ctl', '-l', 'log', '-o', `-h 127.0.0.1 -p ${port} -k ${folder}`, 'start');
  const halt = () => run('pg_ctl', '--mode=immediate', 'stop');
  await start();
  return {
    url: `postgres://perdure@127.0.0.1:${port}/postgres`,
    crashAndRecover: () => halt().then(start),
    stop: () => halt().then(() => rmSync(folder, { recursive: true })),
  };
};

exports.newDatabase = async (serverUrl = process.env.TEST_POSTGRES_URL) => {
  const name = `test_${require('node:crypto').randomBytes(6).toString('hex')}`;
  const client = new Client(serverUrl);
  await client.connect();
  await client.query(`create database ${name}`).finally(() => client.end());
  return serverUrl.replace(/postgres$/, name);
};
