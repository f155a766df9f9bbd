import { parseArgs } from 'node:util';

const { values, positionals } = parseArgs({
  options: {
    postgres: { type: 'boolean' },
    scale: { type: 'string', default: '1' },
    only: { type: 'string' },
    workload: { type: 'string' },
    rounds: { type: 'string' },
  },
  allowPositionals: true,
});

export { positionals };

export const options = {
  postgres: values.postgres,
  scale: positive('scale'),
  rounds: values.rounds === undefined ? undefined : positive('rounds'),
  contenders: values.only?.split(',') ?? [],
  workloads: values.workload?.split(',') ?? [],
};

export const scaled = (count: number) => Math.ceil(count * options.scale);

/** The entries with these names or, with no names, all of them. */
export function choose<T>(kind: string, all: Record<string, T>, names: string[]): [string, T][] {
  const unknown = names.find((name) => !all[name]);
  if (unknown)
    throw new Error(`No ${kind} is named ${unknown}. Choose from: ${Object.keys(all).join(', ')}.`);
  return names.length > 0 ? names.map((name) => [name, all[name]]) : Object.entries(all);
}

function positive(name: 'scale' | 'rounds') {
  if (!(Number(values[name]) > 0)) throw new Error(`--${name} must be a number above 0.`);
  return Number(values[name]);
}
