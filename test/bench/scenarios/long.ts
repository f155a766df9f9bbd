import { callTool } from 'perdure/testing';
import type { Rig } from '../../support/rig';
import { scaled } from '../options';
import { show } from '../report';
import { converse, startWorker } from '../worker';

export async function long(rig: Rig) {
  const worker = await startWorker(rig);
  const every = scaled(1000);
  let [steps, since] = [0, Date.now()];
  rig.api.respond(async (request) => {
    if (request.tool_choice?.type === 'none') return 'A summary.';
    if (++steps % every === 0) {
      show(
        `Worker memory at step ${steps}, after ${((Date.now() - since) / every).toFixed(1)} ms a step`,
        (await worker.usage()).megabytes,
        'MB',
      );
      since = Date.now();
    }
    return steps > 10 * every ? 'Done.' : callTool('read', { bytes: 1000 });
  });
  await converse(rig, 'Go.', 'compacting');
}
