import { setTimeout as sleep } from 'node:timers/promises';
import type { Rig } from '../../support/rig';
import { approvalToStart, fillInbox, payOnce } from '../inbox';
import { commandTime, median, medianTime, sample } from '../measure';
import { scaled } from '../options';
import { atFullScale, show, under } from '../report';
import { startWorker } from '../worker';

export async function approvals(rig: Rig) {
  const { perdure } = rig;
  await startWorker(rig);
  rig.api.respond(payOnce);
  const samples = await sample(21, async () => {
    const [change] = await fillInbox(perdure, 1);
    await sleep(50);
    return approvalToStart(perdure, change);
  });
  show('From approve() to the start of the tool', median(samples), 'ms');

  const { length } = await fillInbox(perdure, scaled(1000));
  for (const limit of [50, 1000]) {
    const ms = await medianTime(11, () => perdure.approvals.list({ limit }));
    show(`An inbox page of ${limit}, with ${length} pending`, ms, 'ms');
  }
  show(
    '  perdure approvals, whole process',
    await commandTime(rig, 'approvals'),
    'ms',
    atFullScale(under(500)),
  );
  show('  perdure list, whole process', await commandTime(rig, 'list'), 'ms');
}
