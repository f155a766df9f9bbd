import { setTimeout as sleep } from 'node:timers/promises';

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

export async function until(holds: () => unknown, everyMs = 2) {
  while (!(await holds())) await sleep(everyMs);
}
