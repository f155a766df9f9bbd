import { atLeast, over, type Target } from '../report';

export interface Load {
  steps: number;
  bytes: number;
  atOnce: number;
}

export type Measure = 'time' | 'history' | 'stored';

export interface Workload extends Load {
  title: string;
  rounds: number;
  /** How many times better than `peer` each of Perdure's modes should be. */
  targets: { peer: string; measure: Measure; perdure: Target; local: Target }[];
}

const both = (target: Target) => ({ perdure: target, local: target });
const quickSteps = { peer: 'ai-sdk', measure: 'time', perdure: over(1), local: atLeast(2) } as const;

export const WORKLOADS: Record<string, Workload> = {
  short: { title: '20 steps of 1 KB', rounds: 15, steps: 20, bytes: 1000, atOnce: 1, targets: [quickSteps] },
  crowd: {
    title: '20 steps of 1 KB, 30 at once',
    rounds: 5,
    steps: 20,
    bytes: 1000,
    atOnce: 30,
    targets: [quickSteps],
  },
  medium: {
    title: '100 steps of 4 KB',
    rounds: 5,
    steps: 100,
    bytes: 4000,
    atOnce: 1,
    targets: [
      { peer: 'ai-sdk', measure: 'time', perdure: atLeast(3), local: atLeast(4) },
      { peer: 'ai-sdk', measure: 'history', ...both(atLeast(30)) },
    ],
  },
  long: {
    title: '300 steps of 4 KB',
    rounds: 5,
    steps: 300,
    bytes: 4000,
    atOnce: 1,
    targets: [
      { peer: 'langgraph', measure: 'time', ...both(atLeast(2)) },
      { peer: 'langgraph', measure: 'stored', ...both(atLeast(50)) },
    ],
  },
};

export const WARM_UP: Load = { steps: 20, bytes: 1000, atOnce: 30 };
