// Every ts block in the README and docs/ is a whole file, named by a comment on its first line.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(__dirname, '../..');

const docs = readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' });
export const pages = [
  'README.md',
  ...docs.filter((file) => file.endsWith('.md')).map((file) => `docs/${file}`),
];

export const examples = pages.flatMap((page) =>
  [
    ...readFileSync(join(ROOT, page), 'utf8').matchAll(/^ *```(?:[cm]?tsx?|typescript)\b.*\n([^]*?)^ *```/gm),
  ].map(([, code]) => ({ page, code, file: /^ *\/\/ ([\w.-]+\.[cm]?ts)\n/.exec(code)?.[1] ?? '' })),
);

/** Writes the README's agents.ts, then the examples of these pages, which may replace it. */
export function writeExamples(folder: string, ...from: string[]) {
  const agents = examples.filter(({ page, file }) => page === 'README.md' && file === 'agents.ts');
  for (const { file, code } of [
    ...agents,
    ...examples.filter(({ page, file }) => file && from.includes(page)),
  ])
    writeFileSync(join(folder, file), code);
}
