import { join } from 'node:path';
import type { Rig } from '../../support/rig';
import { runCommand } from '../doors';
import { time } from '../measure';
import { scaled } from '../options';
import { show } from '../report';

const SUITE = join(__dirname, '../../../examples/support/suite.ts');

export async function evals(rig: Rig) {
  for (const trials of [1, scaled(10)]) {
    const ms = await time(() => runCommand(rig, ['eval', SUITE, '--trials', `${trials}`]));
    show(`perdure eval of the support suite with --trials ${trials}`, ms / 1000, 's');
  }
}
