import { callTool } from 'perdure/testing';
import type { Rig } from '../../support/rig';
import { commandTime, medianTime, time } from '../measure';
import { scaled } from '../options';
import { show } from '../report';
import { converse, startWorker } from '../worker';

export async function transcripts(rig: Rig) {
  await startWorker(rig);
  for (const steps of [100, 1000].map(scaled)) {
    let step = 0;
    rig.api.respond((request) =>
      request.tool_choice ? 'A summary.' : step++ < steps ? callTool('read', { bytes: 4000 }) : 'Done.',
    );
    const conversation = rig.perdure.conversation((await converse(rig, 'Go.', 'compacting')).conversationId);
    show(
      `messages(), after ${steps} steps of 4 KB`,
      await medianTime(5, () => conversation.messages()),
      'ms',
    );
    show('  perdure show, whole process', await commandTime(rig, 'show', conversation.id), 'ms');
    show('  fork()', await medianTime(5, () => conversation.fork()), 'ms');
    show('  delete()', await time(() => conversation.delete()), 'ms');
  }
  rig.api.respond(() => 'Done.');
  show('perdure start, to its reply, whole process', await commandTime(rig, 'start', 'agent', 'Hi'), 'ms');
  show('A turn with a message of 3 MB', await medianTime(5, () => converse(rig, 'x'.repeat(3e6))), 'ms');
}
