import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const tasks: (() => unknown)[] = [];

export const afterThisTest = (task: () => unknown) => void tasks.push(task);

export async function cleanUp() {
  const errors: unknown[] = [];
  while (tasks.length > 0)
    await Promise.resolve()
      .then(tasks.pop())
      .catch((error) => errors.push(error));
  if (errors.length > 0) throw errors[0];
}

export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'perdure-test-')));
  afterThisTest(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
