import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { SetupFailed } from '../protocol/errors';

export const isThisHost = (address: string): boolean =>
  /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?$/i.test(address);

export const LOCAL_FOLDER = '.perdure';

/** In the working directory, and hidden from git because it holds what users said. */
export function localFolder(): string {
  const folder = resolve(LOCAL_FOLDER);
  if (mkdirSync(folder, { recursive: true, mode: 0o700 })) writeFileSync(join(folder, '.gitignore'), '*\n');
  return folder;
}

/** A Temporal elsewhere has users elsewhere, who would each get a store of their own by default. */
export function defaultLocation(temporalAddress: string): string {
  if (process.env.PERDURE_STORE) return process.env.PERDURE_STORE;
  if (isThisHost(temporalAddress)) return join(localFolder(), 'store.db');
  throw new SetupFailed(
    `Temporal is at ${temporalAddress}, which is not this host, so there is no default store. ` +
      'Set PERDURE_STORE to the store that every client and worker shares.',
  );
}
