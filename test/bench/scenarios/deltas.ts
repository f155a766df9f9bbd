import { say } from 'perdure/testing';
import type { Rig } from '../../support/rig';
import { median, percentile, sample } from '../measure';
import { scaled } from '../options';
import { show, under } from '../report';
import { startWorker } from '../worker';

// A prime, so that the deltas do not fall into step with a batch or a poll.
const DELTA_MS = 47;

export async function deltas(rig: Rig) {
  await startWorker(rig);
  await delaysOfOneStream(rig);
  const delays = (await sample(scaled(10), () => delaysOfOneStream(rig))).flat();
  show(`A delta from the API to a client, median of ${delays.length}`, median(delays), 'ms', under(50));
  show('  99th percentile', percentile(delays, 99), 'ms');
}

/** The stand-in and the client share this process, and so a clock. The worker has its own. */
async function delaysOfOneStream({ api, perdure }: Rig) {
  const reply = 'word '.repeat(320);
  const onTheWay: { end: number; at: number }[] = [];
  let [sent, received] = [0, 0];
  const onDelta = ({ text }: any) => onTheWay.push({ end: (sent += text.length), at: performance.now() });
  api.script(say(reply, { deltaMs: DELTA_MS, onDelta }));

  const delays = [];
  for await (const event of (await perdure.start('agent', 'Talk.')).events()) {
    // One event can hold several deltas.
    if (event.type === 'text') received += event.text.length;
    while (onTheWay[0]?.end <= received) delays.push(performance.now() - onTheWay.shift()!.at);
  }
  if (received !== reply.length) throw new Error(`The client got ${received} of ${reply.length} characters.`);
  return delays;
}
