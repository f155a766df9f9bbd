import { readFileSync, statSync } from 'node:fs';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { validate } from '../../agent/validate';
import { InvalidDefinition, messageOf } from '../../protocol/errors';
import { caseSchema, type Case } from './case';

const MOST_BYTES = 100_000_000;
const BY_BYTE_ORDER_MARK: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** Reads JSON Lines: one case a line. A relative path starts from the working directory. */
export function readCases(file: string | URL): Case[] {
  const path = relative('.', typeof file === 'string' ? file : fileURLToPath(file));
  const cases = readText(path)
    .split(/\r\n?|\n/)
    .flatMap((line, index) => (line.trim() ? parseCase(line.trim(), `${path}:${index + 1}`) : []));
  if (cases.length === 0) throw new InvalidDefinition(`${path} has no cases.`);
  return cases;
}

function readText(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new InvalidDefinition(`There is no file of cases at ${path}.`);
  if (stats.size > MOST_BYTES) throw new InvalidDefinition(`${path} is above ${MOST_BYTES / 1e6} MB.`);
  const bytes = readFileSync(path);
  try {
    return new TextDecoder(BY_BYTE_ORDER_MARK[bytes.toString('hex', 0, 2)], { fatal: true }).decode(bytes);
  } catch {
    throw new InvalidDefinition(`${path} is not UTF-8, nor UTF-16 with a byte order mark. Save it as UTF-8.`);
  }
}

function parseCase(line: string, source: string): Case {
  let parsed: unknown;
  try {
    parsed = JSON.parse(line);
  } catch (error) {
    throw new InvalidDefinition(`${source} is not JSON. Each line holds one whole case. ${messageOf(error)}`);
  }
  validate(`The case at ${source}`, caseSchema, parsed);
  return { ...(parsed as Case), source };
}
