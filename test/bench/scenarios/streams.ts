import pMap from 'p-map';
import { say } from 'perdure/testing';
import type { Rig } from '../../support/rig';
import { setbacks, withTemporal } from '../histories';
import { range, sum, until } from '../measure';
import { scaled } from '../options';
import { atFullScale, atLeast, none, show, under } from '../report';
import { startWorker } from '../worker';

const DELTA_MS = 100;
const DELTA = 'Sixteen letters.';

export async function streams(rig: Rig) {
  const { api, perdure } = rig;
  const worker = await startWorker(rig);
  const count = scaled(500);
  // A minute at full scale, so that the first is still going when the last begins.
  const reply = DELTA.repeat(Math.max(50, scaled(600)));
  let [requests, mostAtOnce, deltas] = [0, 0, 0];
  api.respond(() => {
    requests++;
    mostAtOnce = Math.max(mostAtOnce, api.active);
    return say(reply, { deltaMs: DELTA_MS, onDelta: () => deltas++ });
  });

  const turns = await pMap(range(count), () => perdure.start('agent', 'Talk.'), { concurrency: 20 });
  const read = async () => ({ ...(await worker.usage()), deltas, ms: performance.now() });
  await until(() => requests >= count, 100);
  const first = await read();
  await until(() => api.active < mostAtOnce, 100);
  const last = await read();
  await until(() => !api.active, 100);
  const results = await pMap(turns, (turn) => turn.result(), { concurrency: 20 });
  const troubles = await withTemporal((client) =>
    pMap(turns, (turn) => setbacks(client, `perdure:${turn.conversationId}`), { concurrency: 10 }),
  );

  const ms = last.ms - first.ms;
  show('Streams at once on one worker', mostAtOnce, '', atFullScale(atLeast(500)));
  show(
    '  deltas of each, while all were open',
    ((last.deltas - first.deltas) * 1000) / ms / mostAtOnce,
    'a second',
  );
  show('  worker CPU in that time', ((last.cpuMs - first.cpuMs) / ms) * 100, '% of core');
  show('Worker memory at its peak', (await worker.usage()).peakMegabytes, 'MB', atFullScale(under(1000)));
  show('Time-outs, failures and retries in the histories', sum(troubles), '', atFullScale(none));
  show('Repeated requests', requests - count, '', atFullScale(none));
  show(
    'Replies that were not whole',
    results.filter(({ text }) => text !== reply).length,
    '',
    atFullScale(none),
  );
}
