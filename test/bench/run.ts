// npm run bench [-- <scenario>...] [--postgres]. The stand-in answers at once, so this times Perdure and Temporal.
import { execFileSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { callTool, lastToolResults, say, type Request } from 'perdure/testing';
import { startRig, type Rig } from '../support/rig';

const { values, positionals } = parseArgs({
  options: { postgres: { type: 'boolean' } },
  allowPositionals: true,
});

let worker: ChildProcess;

const median = (samples: number[]) => samples.toSorted((a, b) => a - b)[samples.length >> 1];
const show = (what: string, value: number, unit: string) =>
  console.log(`${what.padEnd(62)}${value.toFixed(value < 100 ? 1 : 0).padStart(8)} ${unit}`);
const megabytes = () => Number(execFileSync('ps', ['-o', 'rss=', '-p', `${worker.pid}`])) / 1024;

async function time(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function medianOf(times: number, measure: () => Promise<number>) {
  const samples = [];
  while (samples.length < times) samples.push(await measure());
  return median(samples);
}

async function until(holds: () => unknown, everyMs = 2) {
  while (!(await holds())) await sleep(everyMs);
}

async function converse({ perdure }: Rig, message: string, agent = 'agent') {
  const result = await (await perdure.start(agent, message)).result();
  if (result.outcome !== 'completed') throw new Error(JSON.stringify(result));
  return result;
}

const payOnce = (request: Request) => lastToolResults(request)[0]?.text ?? callTool('pay');

const scenarios: Record<string, (rig: Rig) => Promise<void>> = {
  async steps(rig) {
    rig.api.respond(({ messages }: any) => {
      const [steps, bytes] = messages[0].content[0].text.split(' ').map(Number);
      return messages.length > steps * 2 ? 'Done.' : callTool('read', { bytes });
    });
    await converse(rig, '100 100');
    const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
    show('A turn with no tool', await medianOf(21, () => time(() => converse(rig, '0 0'))), 'ms');
    for (const [steps, bytes] of [
      [20, 1000],
      [100, 4000],
      [300, 4000],
    ]) {
      const ms = await medianOf(steps > 100 ? 3 : 5, () => time(() => converse(rig, `${steps} ${bytes}`)));
      show(`A step, over ${steps} steps with ${bytes / 1000} KB results`, ms / steps, 'ms');
      const [{ id }] = await rig.perdure.list({ limit: 1 });
      let history = 0;
      for await (const run of new Client({ connection }).workflow.list({
        query: `WorkflowId = "perdure:${id}"`,
      })) {
        const execution = { workflowId: run.workflowId, runId: run.runId };
        const { workflowExecutionInfo } = await connection.workflowService.describeWorkflowExecution({
          namespace: 'default',
          execution,
        });
        history += Number(workflowExecutionInfo!.historySizeBytes);
      }
      show('  history', history / 1000, 'KB');
    }
    const thirty = () => time(() => Promise.all(Array.from({ length: 30 }, () => converse(rig, '20 1000'))));
    show('30 conversations of 20 steps at once', 600_000 / (await medianOf(3, thirty)), 'steps/s');
    await connection.close();
  },

  async approvals(rig) {
    const { perdure } = rig;
    rig.api.respond(payOnce);
    const approvalToStart = async () => {
      const turn = await perdure.start('agent', 'Pay.');
      await until(async () => (await perdure.approvals.list()).length, 20);
      await sleep(50);
      const [{ id }] = await perdure.approvals.list();
      const sent = Date.now();
      await perdure.approvals.approve(id, { by: 'ops' });
      return Number((await turn.result()).text) - sent;
    };
    show('From approve() to the start of the tool', await medianOf(21, approvalToStart), 'ms');

    for (let batch = 0; batch < 20; batch++)
      await Promise.all(Array.from({ length: 50 }, () => perdure.start('agent', 'Pay.')));
    await until(async () => (await perdure.approvals.list()).length === 1000, 1000);
    for (const limit of [50, 1000]) {
      show(
        `An inbox page of ${limit}, with 1,000 pending`,
        await medianOf(11, () => time(() => perdure.approvals.list({ limit }))),
        'ms',
      );
    }
    for (const name of ['approvals', 'list']) {
      show(
        `  perdure ${name}, all of them, whole process`,
        await medianOf(5, () => time(() => once(rig.command(name), 'exit'))),
        'ms',
      );
    }
  },

  async tools(rig) {
    const STEPS = 20;
    const edit = (path: string) => ({ command: 'insert', path, insert_line: 1, insert_text: 'A line.' });
    const lines = (bytes: number) => `yes 'A line of text.' | head -c ${bytes}`;
    const cases: [string, first: object, each: object][] = [
      ['bash, echo', callTool('bash', { command: ':' }), callTool('bash', { command: 'echo hi' })],
      [
        'bash, 10 MB of output',
        callTool('bash', { command: ':' }),
        callTool('bash', { command: lines(1e7) }),
      ],
      ...[1e4, 1e7].map((bytes): [string, object, object] => [
        `the editor, in a file of ${bytes / 1000} KB`,
        callTool('bash', { command: `${lines(bytes)} > file` }),
        callTool('str_replace_based_edit_tool', edit('file')),
      ]),
      [
        'memory, holding 500 KB',
        callTool('memory', { command: 'create', path: '/memories/a', file_text: 'text\n'.repeat(1e5) }),
        callTool('memory', edit('/memories/a')),
      ],
      ['a subagent', callTool('helper', { task: 'Go.' }), callTool('helper', { task: 'Go.' })],
    ];
    for (const [what, first, each] of cases) {
      let started = 0;
      rig.api.respond((request) => {
        const step = (request.messages.length - 1) / 2;
        if (lastToolResults(request)[0]?.isError) throw new Error(lastToolResults(request)[0].text);
        if (step === 1) started = performance.now();
        return !request.tools || step > STEPS ? 'Done.' : step === 0 ? first : each;
      });
      await converse(rig, 'Go.', 'equipped');
      show(`A step with ${what}`, (performance.now() - started) / STEPS, 'ms');
    }
  },

  async transcripts(rig) {
    for (const steps of [100, 1000]) {
      let step = 0;
      rig.api.respond((request) =>
        request.tool_choice ? 'A summary.' : step++ < steps ? callTool('read', { bytes: 4000 }) : 'Done.',
      );
      const conversation = rig.perdure.conversation(
        (await converse(rig, 'Go.', 'compacting')).conversationId,
      );
      show(
        `messages(), after ${steps} steps of 4 KB`,
        await medianOf(5, () => time(() => conversation.messages())),
        'ms',
      );
      show(
        '  perdure show, whole process',
        await medianOf(5, () => time(() => once(rig.command('show', conversation.id), 'exit'))),
        'ms',
      );
      show('  fork()', await medianOf(5, () => time(() => conversation.fork())), 'ms');
      show('  delete()', await time(() => conversation.delete()), 'ms');
    }
    rig.api.respond(() => 'Done.');
    show(
      'perdure start, to its reply, whole process',
      await medianOf(5, () => time(() => once(rig.command('start', 'agent', 'Hi'), 'exit'))),
      'ms',
    );
    show(
      'A turn with a message of 3 MB',
      await medianOf(5, () => time(() => converse(rig, 'x'.repeat(3e6)))),
      'ms',
    );
  },

  async streaming(rig) {
    const interruptToStop = async () => {
      rig.api.script(say('word '.repeat(10_000), { deltaMs: 100 }));
      const turn = await rig.perdure.start('agent', 'Talk.');
      await until(() => rig.api.active);
      await sleep(500 + Math.random() * 1000);
      return time(() =>
        Promise.all([
          rig.perdure.conversation(turn.conversationId).interrupt(),
          until(() => !rig.api.active),
        ]),
      );
    };
    const samples = [];
    while (samples.length < 15) samples.push(await interruptToStop());
    show('From interrupt() to the end of the stream, median', median(samples), 'ms');
    show('  worst of 15', Math.max(...samples), 'ms');
  },

  async recovery(rig) {
    const samples = [];
    while (samples.length < 3) {
      let resumedAt = 0;
      rig.api.script(
        say('Never ends.', { breakWith: 'silence' }),
        callTool('read', { bytes: 1 }),
        () => ((resumedAt = Date.now()), 'Done.'),
      );
      const finished = converse(rig, 'Talk.');
      await until(() => rig.api.active);
      const next = (await rig.startWorker())!;
      const killedAt = Date.now();
      worker.kill('SIGKILL');
      worker = next;
      await finished;
      samples.push(resumedAt - killedAt);
    }
    show('From kill -9 in mid-stream to the step after, worst of 3', Math.max(...samples) / 1000, 's');
  },

  async long(rig) {
    let [steps, since] = [0, Date.now()];
    rig.api.respond((request) => {
      if (request.tool_choice?.type === 'none') return 'A summary.';
      if (++steps % 1000 === 0) {
        show(
          `Worker memory at step ${steps}, after ${((Date.now() - since) / 1000).toFixed(1)} ms a step`,
          megabytes(),
          'MB',
        );
        since = Date.now();
      }
      return steps > 10_000 ? 'Done.' : callTool('read', { bytes: 1000 });
    });
    await converse(rig, 'Go.', 'compacting');
  },
};

async function main() {
  const unknown = positionals.find((name) => !scenarios[name]);
  if (unknown)
    throw new Error(`No scenario is named ${unknown}. Choose from: ${Object.keys(scenarios).join(', ')}.`);
  for (const name of positionals.length > 0 ? positionals : Object.keys(scenarios)) {
    const rig = await startRig(join(__dirname, 'agents.ts'), {}, values.postgres ? 'postgres' : 'sqlite');
    try {
      worker = (await rig.startWorker())!;
      await scenarios[name](rig);
    } finally {
      await rig.stop();
    }
  }
  process.exit();
}

void main();
