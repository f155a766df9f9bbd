// Installs Perdure as a user would, outside the checkout. It needs the npm registry.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from './examples';

export const scratch = () => process.env.TEST_SCRATCH!;

/** A project of ES modules with the tarball installed, which every test file shares. */
export const packed = (...path: string[]) => join(scratch(), 'packed', ...path);

export function folderIn(parent: string) {
  return mkdtempSync(join(parent, 'test-'));
}

export async function run(cwd: string, command: string, ...args: string[]) {
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|GIT_)/.test(name))),
    npm_config_prefer_offline: 'true',
    npm_config_better_sqlite3_local_prebuilds: scratch(),
    // Where SQLite still has to be compiled, it compiles several times faster unoptimised.
    CFLAGS: '-O0',
    CXXFLAGS: '-O0',
  };
  const ran = promisify(execFile)(command, args, { cwd, env });
  return (await ran.catch((error) => Promise.reject(new Error(error.message + error.stdout)))).stdout;
}

export const compile = (cwd: string, ...args: string[]) =>
  run(
    cwd,
    'node',
    join(ROOT, 'node_modules/typescript/bin/tsc'),
    ...['--noEmit', '--strict', '--skipLibCheck', '--target', 'es2022', ...args],
  );

export async function install(project: string, type: 'module' | 'commonjs', ...packages: string[]) {
  mkdirSync(project, { recursive: true });
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type }));
  await run(project, 'npm', 'install', ...packages);
}

/** The working tree as it would be committed: no dist/, no node_modules/. */
async function snapshot() {
  const copy = folderIn(scratch());
  const files = await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((file) => file && existsSync(join(ROOT, file))))
    cpSync(join(ROOT, file), join(copy, file));
  return copy;
}

export async function gitUrl() {
  const repository = await snapshot();
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid'];
  await run(repository, 'git', 'init');
  await run(repository, 'git', 'add', '.');
  await run(repository, 'git', ...author, 'commit', '-m', 'Snapshot');
  return `git+file://${repository}`;
}

/** Packs today's build. It works on a copy because npm 10 builds again regardless, under other tests' feet. */
export async function tarball() {
  const copy = await snapshot();
  cpSync(join(ROOT, 'dist'), join(copy, 'dist'), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  const [{ filename }] = JSON.parse(await run(copy, 'npm', 'pack', '--json', '--ignore-scripts'));
  return join(copy, filename);
}
