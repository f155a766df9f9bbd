import { execFileSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import which from 'which';

export const PEERS = join(__dirname, '../peers');

const changedAt = (file: string) => statSync(join(PEERS, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** The AI SDK needs Node 22.12. Where this one is older, it comes from conda-forge. */
export function newerNode() {
  if (process.versions.node.localeCompare('22.12', 'en', { numeric: true }) >= 0) return process.execPath;
  const prefix = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'perdure', 'node-22');
  const node = join(prefix, 'bin', 'node');
  if (existsSync(node)) return node;
  if (!which.sync('micromamba', { nothrow: true }))
    throw new Error(
      'The peers need Node 22.12 or later. Run the benchmark with that, or install micromamba.',
    );
  console.error(`Installing Node 22 into ${prefix}, from conda-forge.`);
  const channel = ['--override-channels', '-c', 'conda-forge'];
  execFileSync('micromamba', ['create', '-y', '-q', '-p', prefix, ...channel, 'nodejs=22']);
  return node;
}

export function installPeers() {
  if (changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json')) return;
  const PATH = dirname(newerNode()) + delimiter + process.env.PATH;
  console.error('Installing the peers.');
  execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], {
    cwd: PEERS,
    env: { ...process.env, PATH },
    stdio: ['ignore', 2, 2],
  });
}
