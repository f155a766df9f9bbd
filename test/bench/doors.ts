// The three ways in: the library, the command line and the HTTP API.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { Rig } from '../support/rig';
import { median, sample, time } from './measure';
import { figure } from './report';

export interface Operation<Subject> {
  /** Gives each run something to work on, outside the time. */
  prepare(): Subject | Promise<Subject>;
  library(subject: Subject): Promise<unknown>;
  /** Arguments, and then any standard input. */
  command(subject: Subject): [args: string[], input?: string];
  http(subject: Subject): Promise<unknown>;
}

const RUNS = 5;

export async function runCommand(rig: Rig, args: string[], input?: string) {
  const child = rig.command(...args);
  child.stdin!.end(input);
  const [code] = await once(child, 'exit');
  if (code !== 0) throw new Error(`perdure ${args.join(' ')} ended with ${code}.`);
}

/** A `perdure console` process, and a way to call it. */
export async function startConsole(rig: Rig) {
  const secret = randomUUID();
  process.env.PERDURE_TOKENS = `bench:all:${secret}`;
  const [line] = await once(rig.command('console', '--port', '0').stderr!, 'data');
  const [url] = /http:\S+/.exec(String(line))!;
  const request = async (route: string, body?: unknown) => {
    const [method, path] = route.split(' ');
    const headers = { authorization: `Bearer ${secret}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}api${path}`, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${route}: ${await response.text()}`);
    return response;
  };
  const http = async (route: string, body?: unknown): Promise<any> => (await request(route, body)).json();
  return { link: `${url}#token=${secret}`, url, request, http };
}

export const showDoors = (what: string, cells: string[]) =>
  console.log(what.padEnd(52) + cells.map((cell) => cell.padStart(10)).join(''));

export async function timeDoors<Subject>(rig: Rig, what: string, operation: Operation<Subject>) {
  const command = (subject: Subject) => runCommand(rig, ...operation.command(subject));
  const medians = [];
  for (const door of [operation.library, command, operation.http]) {
    const times = await sample(RUNS, async () => {
      const subject = await operation.prepare();
      return time(() => door(subject));
    });
    medians.push(median(times));
  }
  showDoors(what, medians.map(figure));
}
