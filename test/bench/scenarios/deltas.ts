import { EventSourceParserStream } from 'eventsource-parser/stream';
import type { LiveEvent, Turn } from 'perdure/client';
import { say } from 'perdure/testing';
import type { Rig } from '../../support/rig';
import { startConsole } from '../doors';
import { median, percentile, sample } from '../measure';
import { scaled } from '../options';
import { show, under } from '../report';
import { startWorker } from '../worker';

// A prime, so that the deltas do not fall into step with a batch or a poll.
const DELTA_MS = 47;

type Follow = (turn: Turn) => AsyncIterable<LiveEvent>;

export async function deltas(rig: Rig) {
  await startWorker(rig);
  const { request } = await startConsole(rig);
  const clients: Record<string, Follow> = {
    library: (turn) => turn.events(),
    async *HTTP({ conversationId, id }) {
      const { body } = await request(`GET /conversations/${conversationId}/events?turn=${id}`);
      const events = body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
      for await (const { data } of events) yield JSON.parse(data);
    },
  };
  for (const [name, follow] of Object.entries(clients)) {
    await delaysOfOneStream(rig, follow);
    const delays = (await sample(scaled(10), () => delaysOfOneStream(rig, follow))).flat();
    show(
      `A delta from the API to a client by ${name}, median of ${delays.length}`,
      median(delays),
      'ms',
      under(50),
    );
    show('  99th percentile', percentile(delays, 99), 'ms');
  }
}

/** The stand-in and the client share this process, and so a clock. The worker has its own. */
async function delaysOfOneStream({ api, perdure }: Rig, follow: Follow) {
  const reply = 'word '.repeat(320);
  const onTheWay: { end: number; at: number }[] = [];
  let [sent, received] = [0, 0];
  const onDelta = ({ text }: any) => onTheWay.push({ end: (sent += text.length), at: performance.now() });
  api.script(say(reply, { deltaMs: DELTA_MS, onDelta }));

  const delays = [];
  for await (const event of follow(await perdure.start('agent', 'Talk.'))) {
    // One event can hold several deltas.
    if (event.type === 'text') received += event.text.length;
    while (onTheWay[0]?.end <= received) delays.push(performance.now() - onTheWay.shift()!.at);
  }
  if (received !== reply.length) throw new Error(`The client got ${received} of ${reply.length} characters.`);
  return delays;
}
