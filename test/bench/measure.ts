import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Rig } from '../support/rig';

export const percentile = (samples: number[], percent: number) =>
  samples.toSorted((a, b) => a - b)[Math.floor((samples.length * percent) / 100)];

export const median = (samples: number[]) => percentile(samples, 50);

export const range = (length: number) => Array.from({ length }, (_, index) => index);

export const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

export async function time(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function sample<T>(times: number, measure: (index: number) => Promise<T>) {
  const samples = [];
  while (samples.length < times) samples.push(await measure(samples.length));
  return samples;
}

export const medianTime = async (times: number, work: () => Promise<unknown>) =>
  median(await sample(times, () => time(work)));

/** The median time of `perdure` with these arguments, as a whole process. */
export const commandTime = (rig: Rig, ...args: string[]) =>
  medianTime(5, async () => {
    const [code] = await once(rig.command(...args), 'exit');
    if (code !== 0) throw new Error(`perdure ${args.join(' ')} ended with ${code}.`);
  });

export async function until(holds: () => unknown, everyMs = 2) {
  while (!(await holds())) await sleep(everyMs);
}
