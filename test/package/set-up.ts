import { mkdtempSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import sqlite from 'better-sqlite3/package.json';
import { dependencies, devDependencies } from '../../package.json';
import { clearSettings } from '../support/settings';
import { examples, ROOT } from './examples';
import { install, packed, run, scratch, tarball } from './project';

/** Offers the checkout's SQLite to each install as a prebuilt binary, so that none has to compile it. */
function shareSqlite() {
  const { platform, arch, versions } = process;
  const name = `better-sqlite3-v${sqlite.version}-node-v${versions.modules}-${platform}-${arch}.tar.gz`;
  const folder = join(ROOT, 'node_modules/better-sqlite3');
  return run(folder, 'tar', '-czf', join(scratch(), name), 'build/Release/better_sqlite3.node');
}

/** The packages that the examples import or run, at the versions that the checkout has. */
const namedInExamples = Object.entries({ ...dependencies, ...devDependencies })
  .filter(([name]) => examples.some(({ code }) => RegExp(`'${name}['/]`).test(code)))
  .map(([name, version]) => `${name}@${version}`);

export default async function setUp() {
  clearSettings();
  process.env.TEST_SCRATCH = realpathSync(mkdtempSync(join(tmpdir(), 'perdure-install-')));
  await shareSqlite();
  await install(packed(), 'module', await tarball(), ...namedInExamples);
}
