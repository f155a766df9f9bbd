import { statSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { createJiti } from 'jiti';
import { InvalidDefinition, messageOf } from '../protocol/errors';

/** The default export of a user's TypeScript or JavaScript file. `what` is what it should export. */
export async function loadDefault(path: string, what: string): Promise<unknown> {
  const file = resolve(path);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new InvalidDefinition(
      `There is no file at ${file}. Give the path of the file that exports your ${what}.`,
    );
  }
  return createJiti(file)
    .import(file, { default: true })
    .catch((cause: unknown) => {
      throw new InvalidDefinition(`Cannot load ${path}. ${explain(cause)}`, { cause });
    });
}

function explain(error: unknown): string {
  const message = messageOf(error)
    .replace(/\nRequire stack:.*/s, '')
    .replace(/\s*\n\s*/g, ' ');
  if (/^Cannot find (module|package) '[^./]/.test(message)) return `${message}. Install it with npm install.`;
  const frames = String((Object(error) as Error).stack).matchAll(
    /^\s+at (?:.*\()?(\/[^()\n]+:\d+):\d+\)?$/gm,
  );
  const perdure = resolve(__dirname, '..');
  const own = [...frames]
    .map(([, place]) => place!)
    .find((place) => !place.includes('node_modules') && !place.startsWith(perdure));
  return own ? `${message} (${relative('.', own)})` : message;
}
