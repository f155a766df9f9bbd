import { readFileSync } from 'node:fs';

export const { version } = JSON.parse(readFileSync(require.resolve('perdure/package.json'), 'utf8')) as {
  version: string;
};
