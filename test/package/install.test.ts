// Installs Perdure as a user would, outside the checkout. It needs the npm registry and a compiler.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { clearSettings } from '../support/settings';

const ROOT = join(__dirname, '../..');
const scratch = mkdtempSync(join(tmpdir(), 'perdure-install-'));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

clearSettings();
const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_|GIT_)/.test(name));
// Where SQLite has to be compiled, it compiles several times faster unoptimised.
const env = {
  ...Object.fromEntries(inherited),
  CFLAGS: '-O0',
  CXXFLAGS: '-O0',
  npm_config_prefer_offline: 'true',
};

async function run(cwd: string, command: string, ...args: string[]) {
  const ran = promisify(execFile)(command, args, { cwd, env });
  return (await ran.catch((error) => Promise.reject(new Error(error.message + error.stdout)))).stdout;
}

/** The working tree as it would be committed: no dist/, no node_modules/. */
async function gitUrl() {
  const repository = join(scratch, 'repository');
  const files = await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter(Boolean)) {
    mkdirSync(dirname(join(repository, file)), { recursive: true });
    cpSync(join(ROOT, file), join(repository, file));
  }
  await run(repository, 'git', 'init');
  await run(repository, 'git', 'add', '.');
  await run(
    repository,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.invalid',
    'commit',
    '-m',
    'Snapshot',
  );
  return `git+file://${repository}`;
}

async function tarball() {
  const [{ filename }] = JSON.parse(await run(ROOT, 'npm', 'pack', '--json', '--pack-destination', scratch));
  return join(scratch, filename);
}

const codeIn = (page: string, file: string) =>
  new RegExp(`\`\`\`ts\\n(// ${file}\\n[^]*?)\`\`\``).exec(readFileSync(join(ROOT, page), 'utf8'))![1];

const CONVERSATION = `
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { defineAgent } from 'perdure';
import { connect } from 'perdure/client';
import { callTool, STAND_IN_KEY, startStandIn } from 'perdure/testing';
import { startTemporal } from 'perdure/worker';

const temporal = await startTemporal({ ui: false });
const api = await startStandIn({ script: [callTool('refund', { order: 'A-1', amount: 20 }), 'Refunded.'] });
Object.assign(process.env, { TEMPORAL_ADDRESS: temporal.address, ANTHROPIC_BASE_URL: api.url, ANTHROPIC_API_KEY: STAND_IN_KEY });
const worker = spawn('node_modules/.bin/perdure', ['worker', 'agents.ts']);
process.on('exit', () => worker.kill());

const perdure = await connect();
const turn = await perdure.start('support', 'Refund A-1.', { id: 'ticket' });
for await (const event of turn.events()) {
  if (event.status === 'pending') await promisify(execFile)('node_modules/.bin/perdure', ['approve', event.changeId]);
}
const [{ status }] = await perdure.approvals.list({ status: 'all' });
console.log(typeof defineAgent, (await turn.result()).text, status);
worker.kill();
await once(worker, 'exit');
await Promise.all([perdure.close(), api.close(), temporal.stop()]);
`;

test.concurrent.each([
  ['tarball', tarball, 'module'],
  ['git URL', gitUrl, 'commonjs'],
])("the %s installs, and runs the README's agent", async (_, source, type) => {
  const project = mkdtempSync(join(scratch, 'project-'));
  const files = {
    'package.json': JSON.stringify({ private: true, type }),
    'agents.ts': codeIn('README.md', 'agents.ts'),
    'app.mts': codeIn('README.md', 'app.mts'),
    'agents.test.ts': codeIn('docs/testing.md', 'agents.test.ts'),
    'conversation.mjs': CONVERSATION,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);
  await run(project, 'npm', 'install', await source());

  expect(await run(project, 'node', 'conversation.mjs')).toBe('function Refunded. applied\n');
  expect(await run(project, 'npx', 'jiti', 'agents.test.ts')).toMatch(/pass 1\n.*fail 0/);
  const strictly = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'node16', '--target', 'es2022'];
  expect(
    await run(
      project,
      'node',
      require.resolve('typescript/bin/tsc'),
      ...strictly,
      'agents.ts',
      'app.mts',
      'agents.test.ts',
    ),
  ).toBe('');
  expect(readFileSync(join(project, 'node_modules/perdure/dist/workflow-bundle.js'), 'utf8')).not.toContain(
    ROOT,
  );
});
