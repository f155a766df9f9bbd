// npx jiti examples/triage/demo.ts [--tickets 1000] [--page-size 100] [--database tickets.db]
// Triages a backlog with the stand-in, kills the worker halfway, and checks that each ticket has one result.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import type { Perdure } from 'perdure/client';
import { startTestEnvironment } from 'perdure/testing';
import agents from './agents';
import { DEFAULT_CEILING_USD } from './budget';
import { sampleTickets, scriptedClaude } from './scripted';
import { Tickets } from './tickets';
import type { triageBacklog } from './workflows';

const folder = mkdtempSync(join(tmpdir(), 'perdure-triage-'));
let worker: ChildProcess | undefined;

function startWorker(variables: Record<string, string>): Promise<unknown> {
  const load = `require('jiti').createJiti(process.cwd()).import(${JSON.stringify(join(__dirname, 'worker.ts'))})`;
  // Nothing is inherited, so no setting meant for production can reach it.
  const env = { ...variables, TEMPORAL_CONFIG_FILE: join(folder, 'none.toml') };
  worker = spawn(process.execPath, ['--eval', load], {
    env,
    cwd: __dirname,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  worker.stderr!.on('data', (text) => (log = `${log}${text}`.slice(-2000)));
  return once(worker, 'close').then(([, signal]) => {
    if (signal !== 'SIGKILL') throw new Error(`The worker stopped by itself.\n${log}`);
  });
}

async function demo(): Promise<void> {
  const { values } = parseArgs({
    options: {
      tickets: { type: 'string', default: '1000' },
      'page-size': { type: 'string', default: '100' },
      database: { type: 'string', default: join(folder, 'tickets.db') },
    },
  });
  const [count, pageSize] = [
    inRange('tickets', values.tickets, 100_000),
    inRange('page-size', values['page-size'], 100),
  ];
  if (existsSync(values.database)) throw new Error(`${values.database} exists. The demo needs a new file.`);
  const tickets = new Tickets(values.database);
  tickets.add(sampleTickets(count));

  console.log('Model      a scripted stand-in, not Claude');
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
  let requests = 0;
  const env = await startTestEnvironment({
    agents,
    standIn: { keepRequests: false },
    script(request) {
      if (++requests === Math.ceil(count / 2)) {
        worker!.kill('SIGKILL');
        console.log(`Killed     the worker, in a model call, with ${tickets.results().length} results saved`);
      }
      return scriptedClaude(request);
    },
  });
  await env.stopWorker();

  const start = Date.now();
  const backlog = await env.temporal.workflow.start<typeof triageBacklog>('triageBacklog', {
    workflowId: 'triage-backlog',
    taskQueue: env.variables.PERDURE_TASK_QUEUE!,
    args: [{ pageSize }],
  });
  const variables = { ...env.variables, TRIAGE_DATABASE: values.database };
  await startWorker(variables);
  const done = await Promise.race([backlog.result(), startWorker(variables)]);
  console.log(`Triaged    ${String(done)} tickets in ${Math.round((Date.now() - start) / 1000)} s`);

  const isSound = await audit(env.perdure, tickets, count, requests);
  process.exitCode = isSound && done === count ? 0 : 1;
  tickets.close();
  await env.close();
}

/** Holds the help desk's table against Perdure's store, which shows any ticket that was worked on twice. */
async function audit(perdure: Perdure, tickets: Tickets, count: number, requests: number): Promise<boolean> {
  const calls = new Map<number, number>();
  for (
    let page = await perdure.list();
    page.length > 0;
    page = await perdure.list({ after: page.at(-1)!.id })
  ) {
    for (const { id, usage } of page) {
      const ticket = Number(/-(\d+)-/.exec(id)![1]);
      calls.set(ticket, (calls.get(ticket) ?? 0) + usage.model_calls);
    }
  }
  const results = tickets.results();
  const sound = results.filter(({ id, models }) => calls.get(id) === models.length).length;
  const escalated = results.filter(({ models }) => models.length > 1).length;
  const forPeople = results.filter(({ needsPerson }) => needsPerson).length;
  const dearest = Math.max(...results.map(({ costUsd }) => costUsd));
  const stored = [...calls.values()].reduce((total, more) => total + more, 0);

  console.log(`Results    ${sound} of ${count} have exactly one, from one call to each model that it names`);
  console.log(`Passed on  ${escalated} to the stronger model, ${forPeople} to a person`);
  console.log(
    `Dearest    $${dearest.toFixed(5)} by the stand-in's count, of $${DEFAULT_CEILING_USD} allowed`,
  );
  console.log(`Calls      ${stored} stored, and ${requests - stored} lost with the worker and made again`);
  return sound === count && dearest <= DEFAULT_CEILING_USD;
}

function inRange(flag: string, text: string, most: number): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
  throw new Error(`--${flag} takes a whole number from 1 to ${most}.`);
}

// The embedded Temporal ends with this process.
process.on('exit', () => {
  worker?.kill('SIGKILL');
  rmSync(folder, { recursive: true, force: true });
});
for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => process.exit(130));

demo().then(
  () => process.exit(),
  (error: Error) => {
    console.error(`error: ${error.message}`);
    process.exit(1);
  },
);
