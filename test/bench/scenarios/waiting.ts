import { setTimeout as sleep } from 'node:timers/promises';
import type { Rig } from '../../support/rig';
import { runCommand } from '../doors';
import { approvalToStart, fillInbox, payOnce } from '../inbox';
import { median, medianTime, sample, time } from '../measure';
import { scaled } from '../options';
import { atFullScale, show, under, type Target } from '../report';
import { startWorker } from '../worker';

const SETTLE_MS = 10_000;
const IDLE_MS = 30_000;

export async function waiting(rig: Rig) {
  const { perdure } = rig;
  const row = (what: string, value: number, unit: string, target: Target) =>
    show(what, value, unit, atFullScale(target));
  const worker = await startWorker(rig);
  rig.api.respond(payOnce);
  const began = Date.now();
  const changes = await fillInbox(perdure, scaled(10_000));
  show(`Staging a change in each of ${changes.length} conversations`, (Date.now() - began) / 1000, 's');

  await sleep(scaled(SETTLE_MS));
  const before = await worker.usage();
  const idleMs = await time(() => sleep(scaled(IDLE_MS)));
  const { cpuMs, megabytes, peakMegabytes } = await worker.usage();
  row('Worker CPU while they wait', ((cpuMs - before.cpuMs) / idleMs) * 100, '% of core', under(2));
  row('Worker memory while they wait', megabytes, 'MB', under(600));
  show('  at its peak, while staging', peakMegabytes, 'MB');

  const page = (filter: object) => medianTime(11, () => perdure.approvals.list(filter));
  const after = changes[changes.length >> 1].id;
  row('An inbox page of 50, the first', await page({ limit: 50 }), 'ms', under(50));
  row('  from the middle', await page({ limit: 50, after }), 'ms', under(50));
  show('An inbox page of 1000', await page({ limit: 1000 }), 'ms');
  row(
    'perdure approvals, whole process',
    await medianTime(5, () => runCommand(rig, ['approvals'])),
    'ms',
    under(500),
  );

  // The oldest have left the worker's cache of workflows, and have to be replayed.
  const times = Math.min(21, changes.length >> 1);
  for (const [age, queue] of Object.entries({ newest: changes.toReversed(), oldest: changes })) {
    const ms = median(await sample(times, (index) => approvalToStart(perdure, queue[index])));
    row(`From approve() to the start of the tool, the ${age} ${times}`, ms, 'ms', under(100));
  }
}
