import { options } from './options';

export interface Target {
  text: string;
  isMet(value: number): boolean;
}

export const under = (limit: number): Target => ({ text: `under ${limit}`, isMet: (value) => value < limit });
export const over = (limit: number): Target => ({ text: `over ${limit}`, isMet: (value) => value > limit });
export const atLeast = (limit: number): Target => ({
  text: `at least ${limit}`,
  isMet: (value) => value >= limit,
});
export const none: Target = { text: 'none', isMet: (value) => value === 0 };

/** A target says nothing about a smaller run. */
export const atFullScale = (target: Target) => (options.scale >= 1 ? target : undefined);

export const figure = (value: number) =>
  value.toFixed(value >= 100 || Number.isInteger(value) ? 0 : value < 10 ? 2 : 1);

export function show(what: string, value: number, unit = '', target?: Target) {
  const verdict = target ? `target ${target.text}: ${target.isMet(value) ? 'met' : 'MISSED'}` : '';
  console.log(`${what.padEnd(62)}${figure(value).padStart(8)} ${unit.padEnd(10)}${verdict}`.trimEnd());
}
