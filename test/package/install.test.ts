import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, writeExamples } from './examples';
import { compile, folderIn, gitUrl, install, packed, run, scratch } from './project';

const CONVERSATION = `
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { defineAgent } from 'perdure';
import { connect } from 'perdure/client';
import { callTool, STAND_IN_KEY, startStandIn } from 'perdure/testing';
import { startTemporal } from 'perdure/worker';

const cli = '../node_modules/.bin/perdure';
const temporal = await startTemporal({ ui: false });
const api = await startStandIn({ script: [callTool('refund', { order: 'A-1', amount: 20 }), 'Refunded.'] });
Object.assign(process.env, { TEMPORAL_ADDRESS: temporal.address, ANTHROPIC_BASE_URL: api.url, ANTHROPIC_API_KEY: STAND_IN_KEY });
const worker = spawn(cli, ['worker', 'agents.ts']);
process.on('exit', () => worker.kill());

const perdure = await connect();
const turn = await perdure.start('support', 'Refund A-1.', { id: 'ticket' });
for await (const event of turn.events()) {
  if (event.status === 'pending') await promisify(execFile)(cli, ['approve', event.changeId]);
}
const [{ status }] = await perdure.approvals.list({ status: 'all' });
console.log(typeof defineAgent, (await turn.result()).text, status);
worker.kill();
await once(worker, 'exit');
await Promise.all([perdure.close(), api.close(), temporal.stop()]);
`;

async function fromGit() {
  const project = folderIn(scratch());
  await install(project, 'commonjs', await gitUrl());
  return project;
}

test.each([
  ['tarball', packed],
  ['git URL', fromGit],
])(
  "the %s installs, and runs the README's agent",
  async (_: string, installed: () => string | Promise<string>) => {
    const project = await installed();
    const folder = folderIn(project);
    writeExamples(folder, 'README.md', 'docs/testing.md');
    writeFileSync(join(folder, 'conversation.mjs'), CONVERSATION);

    expect(await run(folder, 'node', 'conversation.mjs')).toBe('function Refunded. applied\n');
    expect(await run(folder, 'npx', 'jiti', 'agents.test.ts')).toMatch(/pass 1\n.*fail 0/);
    expect(await compile(folder, '--module', 'node16', 'agents.ts', 'app.mts', 'agents.test.ts')).toBe('');
    expect(readFileSync(join(project, 'node_modules/perdure/dist/workflow-bundle.js'), 'utf8')).not.toContain(
      ROOT,
    );
  },
);
