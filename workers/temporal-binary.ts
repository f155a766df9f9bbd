import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { messageOf, SetupFailed } from '../protocol/errors';

const NAME = process.platform === 'win32' ? 'temporal.exe' : 'temporal';
const CONDA_CLIENTS = ['micromamba', 'mamba', 'conda'];

const find = (command: string, path?: string): Promise<string | null> =>
  which(command, { nothrow: true, path });

/** Finds Temporal's command line, which is also its development server, or installs it into a cache. */
export async function temporalBinary(report: (news: string) => void = console.error): Promise<string> {
  const { TEMPORAL_CLI_PATH: chosen, XDG_CACHE_HOME } = process.env;
  if (chosen) {
    const found = await find(chosen);
    if (found) return found;
    throw new SetupFailed(`TEMPORAL_CLI_PATH is ${chosen}, which is not a program. Correct it or unset it.`);
  }
  const cache = join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'perdure');
  const cached = join(cache, NAME);
  const found = (await find(NAME)) ?? (await find(cached));
  if (found) return found;

  // It is moved into place last, so that an interrupted or a concurrent install leaves nothing half done.
  await mkdir(cache, { recursive: true });
  const scratch = await mkdtemp(join(cache, 'install-'));
  try {
    const conda = (await Promise.all(CONDA_CLIENTS.map((client) => find(client)))).find(Boolean);
    report(
      `Installing Temporal's command line into ${cache}, ${conda ? 'from conda-forge' : 'from Temporal'}…`,
    );
    await rename(conda ? await installWithConda(conda, scratch) : await download(scratch), cached);
    return cached;
  } catch (cause) {
    throw new SetupFailed(
      "Cannot install Temporal's command line. Install it yourself (https://docs.temporal.io/cli), " +
        `then put it on PATH or set TEMPORAL_CLI_PATH. (${messageOf(cause).trim()})`,
      { cause },
    );
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function installWithConda(conda: string, scratch: string): Promise<string> {
  const prefix = join(scratch, 'env');
  const create = [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    prefix,
    '--override-channels',
    '--channel',
    'conda-forge',
  ];
  await promisify(execFile)(conda, [...create, 'temporalio-cli>=1.7']);
  return join(prefix, 'bin', NAME);
}

/** The SDK downloads only in order to start a server, so one is started and stopped. */
async function download(downloadDir: string): Promise<string> {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const server = { executable: { type: 'cached-download', downloadDir }, startupTimeout: '1m' } as const;
  await (await TestWorkflowEnvironment.createLocal({ server })).teardown();
  return join(
    downloadDir,
    (await readdir(downloadDir)).find((name) => name.startsWith('temporal'))!,
  );
}
