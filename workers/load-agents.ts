import { statSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { createJiti } from 'jiti';
import { isAgent, type Agent } from '../agent/agent';
import { InvalidDefinition, messageOf } from '../protocol/errors';

/** Loads a TypeScript or JavaScript file whose default export is an agent or a list of agents. */
export async function loadAgents(path: string): Promise<Agent[]> {
  const file = resolve(path);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new InvalidDefinition(
      `There is no file at ${file}. Give the path of the file that exports your agents.`,
    );
  }
  const exported = await createJiti(file)
    .import(file, { default: true })
    .catch((cause: unknown) => {
      throw new InvalidDefinition(`Cannot load ${path}. ${explain(cause)}`, { cause });
    });
  const agents = [exported].flat();
  if (agents.length > 0 && agents.every(isAgent)) return agents;
  throw new InvalidDefinition(
    `${path} must export an agent, or a list of them, as its default: export default defineAgent({ ... })`,
  );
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
