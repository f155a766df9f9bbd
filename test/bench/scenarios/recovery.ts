import { callTool, say } from 'perdure/testing';
import type { Rig } from '../../support/rig';
import { until } from '../measure';
import { show } from '../report';
import { converse, startWorker } from '../worker';

export async function recovery(rig: Rig) {
  let worker = await startWorker(rig);
  const samples = [];
  while (samples.length < 3) {
    let resumedAt = 0;
    rig.api.script(
      say('Never ends.', { breakWith: 'silence' }),
      callTool('read', { bytes: 1 }),
      () => ((resumedAt = Date.now()), 'Done.'),
    );
    const finished = converse(rig, 'Talk.');
    await until(() => rig.api.active);
    const next = await startWorker(rig);
    const killedAt = Date.now();
    worker.kill();
    worker = next;
    await finished;
    samples.push(resumedAt - killedAt);
  }
  show('From kill -9 in mid-stream to the step after, worst of 3', Math.max(...samples) / 1000, 's');
}
