import type { Rig } from '../../support/rig';
import { historyBytes, withTemporal } from '../histories';
import { Referee } from '../contest/referee';
import { WORKLOADS } from '../contest/workloads';
import { median, sample } from '../measure';
import { choose, options } from '../options';
import { show } from '../report';
import { converse, startWorker } from '../worker';

export async function steps(rig: Rig) {
  await startWorker(rig);
  const referee = new Referee(rig.api);
  let latest = '';
  const talk = async (message: string) => {
    const { text, conversationId } = await converse(rig, message);
    latest = `perdure:${conversationId}`;
    return text;
  };

  await referee.time(talk, { steps: 100, bytes: 100, atOnce: 1 });
  const noTool = () => referee.time(talk, { steps: 0, bytes: 0, atOnce: 1 });
  show('A turn with no tool', median(await sample(21, noTool)), 'ms');
  for (const [, workload] of choose('workload', WORKLOADS, options.workloads)) {
    const { title, steps, atOnce } = workload;
    const ms = median(await sample(options.rounds, () => referee.time(talk, workload)));
    if (atOnce > 1) show(title, (steps * atOnce * 1000) / ms, 'steps/s');
    else {
      show(`A step, over ${title}`, ms / steps, 'ms');
      show('  history', (await withTemporal((client) => historyBytes(client, latest))) / 1000, 'KB');
    }
  }
}
