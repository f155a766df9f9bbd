import { setTimeout as sleep } from 'node:timers/promises';
import { say } from 'perdure/testing';
import type { Rig } from '../../support/rig';
import { median, sample, time, until } from '../measure';
import { show } from '../report';
import { startWorker } from '../worker';

export async function streaming(rig: Rig) {
  await startWorker(rig);
  const interruptToStop = async () => {
    rig.api.script(say('word '.repeat(10_000), { deltaMs: 100 }));
    const turn = await rig.perdure.start('agent', 'Talk.');
    await until(() => rig.api.active);
    await sleep(500 + Math.random() * 1000);
    return time(() =>
      Promise.all([rig.perdure.conversation(turn.conversationId).interrupt(), until(() => !rig.api.active)]),
    );
  };
  const samples = await sample(15, interruptToStop);
  show('From interrupt() to the end of the stream, median', median(samples), 'ms');
  show('  worst of 15', Math.max(...samples), 'ms');
}
