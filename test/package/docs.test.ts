import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { callTool, lastUserText, STAND_IN_KEY, startStandIn, type Request } from 'perdure/testing';
import { startTemporal, type EmbeddedTemporal } from 'perdure/worker';
import { afterThisTest } from '../support/clean-up';
import { launch } from '../support/commands';
import { examples, writeExamples } from './examples';
import { compile, folderIn, packed } from './project';

/** An example that serves until it is stopped starts a line of its output with one of these. */
const SERVING = /^(Ready|Listening)\b/m;

let temporal: EmbeddedTemporal;
beforeAll(async () => void (temporal = await startTemporal({ ui: false })));
afterAll(() => temporal.stop());

function folderFor(page: string) {
  const folder = folderIn(packed());
  writeExamples(folder, page);
  return folder;
}

function script(request: Request) {
  const [, amount, order] = /^Refund \$(\d+) on order ([\w-]+)/.exec(lastUserText(request)) ?? [];
  return order ? callTool('refund', { order, amount: Number(amount) }) : 'Done.';
}

const named = examples.filter(({ file }) => file);

test('each example starts with a file name, which no other on its page has', () => {
  expect(examples.filter(({ file }) => !file)).toEqual([]);
  const paths = named.map(({ page, file }) => `${page} ${file}`);
  expect(paths).toContain('README.md agents.ts');
  expect(paths).toEqual([...new Set(paths)]);
});

test('the examples compile strictly', async () => {
  const files = named.map(({ page, file }) => join(folderFor(page), file));
  expect(await compile(packed(), '--module', 'node16', ...files)).toBe('');
});

test.each(named)('$file in $page runs', async ({ page, file, code }) => {
  const cwd = folderFor(page);
  const api = await startStandIn({ script });
  afterThisTest(() => api.close());
  const variables = {
    TEMPORAL_ADDRESS: temporal.address,
    PERDURE_TASK_QUEUE: randomUUID(),
    ANTHROPIC_BASE_URL: api.url,
    ANTHROPIC_API_KEY: STAND_IN_KEY,
    PORT: '0',
  };
  const npx = (program: string, ...args: string[]) =>
    launch([packed('node_modules/.bin', program), ...args], variables, { cwd });

  if (code.includes('perdure/client') && !code.includes('createWorker'))
    await npx('perdure', 'worker', 'agents.ts').says(/Worker ready/);
  const example = npx('jiti', file);
  // One that serves passes if it is still up a second later.
  const serving = example.says(SERVING).then(() => sleep(1000, { code: 0 }));
  const { code: status } = await Promise.race([example.ended, serving]);

  if (status !== 0) throw new Error(example.output.stdout + example.output.stderr);
  expect(api.rejections).toEqual([]);
});
