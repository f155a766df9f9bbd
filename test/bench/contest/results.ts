import { median } from '../measure';
import { figure, show } from '../report';
import type { Measure, Workload } from './workloads';

/** One run: its milliseconds, and the bytes that it left behind. */
export type Run = Record<Measure, number>;

export interface Results {
  runs: Run[];
  /** Why Temporal ended it, if it did. */
  terminated?: string;
}

const MODES = ['perdure', 'local'] as const;
const BETTER = { time: 'faster than', history: 'less history than', stored: 'less stored than' };

const line = (name: string, cells: string[]) =>
  console.log(name.padEnd(16) + cells.map((cell) => cell.padStart(15)).join(''));

/** Taken within each round, so that a drift in the machine's speed cancels out. */
const ratio = (peer: Results, ours: Results, measure: Measure) =>
  median(peer.runs.map((run, round) => run[measure] / ours.runs[round][measure]));

export function showResults({ steps, atOnce, targets }: Workload, all: Map<string, Results>) {
  const finished = (name: string) => all.has(name) && !all.get(name)!.terminated;
  const modes = MODES.filter(finished);
  const pace = ({ time }: Run) => (atOnce > 1 ? (steps * atOnce * 1000) / time : time / steps);

  const headings = [atOnce > 1 ? 'steps/s' : 'ms a step', 'range', 'history KB', 'all stored KB'];
  line('', [...headings, ...modes.map((mode) => `time / ${mode}`)]);
  for (const [name, results] of all) {
    const { runs, terminated } = results;
    if (terminated) {
      line(name, [terminated]);
      continue;
    }
    const paces = runs.map(pace);
    const kilobytes = (measure: Measure) => figure(median(runs.map((run) => run[measure])) / 1000);
    line(name, [
      figure(median(paces)),
      `${figure(Math.min(...paces))}-${figure(Math.max(...paces))}`,
      kilobytes('history'),
      kilobytes('stored'),
      ...modes.map((mode) => `${figure(ratio(results, all.get(mode)!, 'time'))}x`),
    ]);
  }

  for (const { peer, measure, ...wanted } of targets.filter(({ peer }) => finished(peer))) {
    for (const mode of modes)
      show(
        `${mode}: ${BETTER[measure]} ${peer}`,
        ratio(all.get(peer)!, all.get(mode)!, measure),
        'x',
        wanted[mode],
      );
  }
}
