import { writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import manifest from '../../package.json';
import { compile, folderIn, packed, run } from './project';

const entries = Object.keys(manifest.exports)
  .map((path) => posix.join('perdure', path))
  .filter((entry) => !entry.endsWith('.json'));

const evaluate = async (type: 'module' | 'commonjs', code: string) =>
  JSON.parse(await run(packed(), 'node', `--input-type=${type}`, '--eval', code));

const NAMES = `
const names = {};
const own = (name) => !['default', '__esModule', 'module.exports'].includes(name);
const note = (entry, exported) => (names[entry] = Object.keys(exported).filter((name) => own(name) && exported[name] !== undefined).sort());
const entries = ${JSON.stringify(entries)};`;

let required: Record<string, string[]>;
beforeAll(async () => {
  required = await evaluate(
    'commonjs',
    `${NAMES} for (const entry of entries) note(entry, require(entry)); console.log(JSON.stringify(names));`,
  );
});

test('every entry has the same named exports for import as for require', async () => {
  const imported = await evaluate(
    'module',
    `${NAMES} for (const entry of entries) note(entry, await import(entry)); console.log(JSON.stringify(names));`,
  );
  expect(imported).toEqual(required);
  expect(entries.filter((entry) => required[entry].length > 0)).toEqual(entries);
});

test.each([
  ['node16', 'node16'],
  ['bundler', 'preserve'],
])('every export has a type under %s resolution, in both module styles', async (resolution, module) => {
  const lines = entries.flatMap((entry, n) => [
    `import * as entry${n} from '${entry}';`,
    ...required[entry].map((name) => `typed(entry${n}.${name});`),
  ]);
  const refusingAny = 'declare function typed<T>(value: 0 extends 1 & T ? never : T): void;';
  const folder = folderIn(packed());
  const files = ['uses.mts', 'uses.cts'];
  for (const file of files) writeFileSync(join(folder, file), [refusingAny, ...lines].join('\n'));
  expect(await compile(folder, '--module', module, '--moduleResolution', resolution, ...files)).toBe('');
});

test('perdure/client loads no worker code', async () => {
  const loaded: string[] = await evaluate(
    'commonjs',
    `import('perdure/client').then(() => console.log(JSON.stringify(Object.keys(require.cache))));`,
  );
  const workerCode = /@temporalio\/(worker|core-bridge)\/|@anthropic-ai\/|dist\/(activities|workers)\//;
  expect(loaded).toContain(packed('node_modules/perdure/dist/client/index.js'));
  expect(loaded.filter((file) => workerCode.test(file))).toEqual([]);
});
