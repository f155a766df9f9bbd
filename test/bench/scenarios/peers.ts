import { setTimeout as sleep } from 'node:timers/promises';
import { TerminatedFailure, type Client } from '@temporalio/client';
import type { Rig } from '../../support/rig';
import { CONTENDERS, type Contender } from '../contest/contenders';
import { Referee } from '../contest/referee';
import { showResults, type Results, type Run } from '../contest/results';
import { storedBytes } from '../contest/stored';
import { WARM_UP, WORKLOADS, type Load, type Workload } from '../contest/workloads';
import { historyBytes, withTemporal } from '../histories';
import { sum } from '../measure';
import { choose, options } from '../options';

/** For the servers to finish what the run before left them. */
const SETTLE_MS = 300;

export async function peers(rig: Rig) {
  const chosen = choose('contender', CONTENDERS, options.contenders);
  const workloads = choose('workload', WORKLOADS, options.workloads);
  // LangChain sends traces to its makers when its environment says so.
  for (const name of Object.keys(process.env))
    if (/^(LANG(CHAIN|SMITH)|DBOS|OTEL)_/.test(name)) delete process.env[name];

  const referee = new Referee(rig.api);
  const contenders = new Map<string, Contender>();
  await withTemporal(async (temporal) => {
    for (const [name, enter] of chosen) {
      const contender = await enter({ rig, temporal }, name);
      contenders.set(name, contender);
      console.log(name.padEnd(18) + contender.about);
      await run(referee, temporal, contender, WARM_UP);
    }
    for (const [name, workload] of workloads) {
      const load = { ...workload, rounds: options.rounds ?? workload.rounds };
      console.log(`\n## ${name}: ${load.title}; rounds: ${load.rounds}`);
      showResults(load, await rounds(referee, temporal, contenders, load));
    }
  }).finally(async () => {
    for (const contender of contenders.values()) await contender.close?.();
  });
}

/** A machine's speed drifts, so the contenders take turns, and each round starts with another one. */
async function rounds(
  referee: Referee,
  temporal: Client,
  contenders: Map<string, Contender>,
  load: Workload,
) {
  const order = [...contenders.keys()];
  const all = new Map(order.map((name): [string, Results] => [name, { runs: [] }]));
  for (let round = 0; round < load.rounds; round++) {
    for (const name of order) {
      const results = all.get(name)!;
      if (results.terminated) continue;
      try {
        results.runs.push(await run(referee, temporal, contenders.get(name)!, load));
      } catch (cause: any) {
        if (!(cause.cause instanceof TerminatedFailure)) throw new Error(`${name} failed.`, { cause });
        results.terminated = `terminated by Temporal after ${referee.requests} model calls: ${cause.message}`;
      }
    }
    order.push(order.shift()!);
  }
  return all;
}

async function run(
  referee: Referee,
  temporal: Client,
  { talk, database }: Contender,
  load: Load,
): Promise<Run> {
  const inDatabase = async () => (database ? storedBytes(database) : 0);
  const before = await inDatabase();
  await sleep(SETTLE_MS);
  const workflowIds: string[] = [];
  const time = await referee.time((message) => talk(message, workflowIds), load);
  const history = sum(await Promise.all(workflowIds.map((id) => historyBytes(temporal, id))));
  return { time, history, stored: history + (await inDatabase()) - before };
}
