import { callTool } from 'perdure/testing';
import { launchChromium } from '../../support/browser';
import type { Rig } from '../../support/rig';
import { showDoors, startConsole, timeDoors } from '../doors';
import { fillInbox, payOnce } from '../inbox';
import { medianTime } from '../measure';
import { scaled } from '../options';
import { figure } from '../report';
import { converse, startWorker } from '../worker';

type Site = Awaited<ReturnType<typeof startConsole>> & {
  /** From a blank tab until the console's page shows an element. */
  timePage(what: string, hash: string, selector: string): Promise<void>;
};

const nothing = () => {};

/** Each feature at its usual size, and at ten times that. */
export async function features(rig: Rig) {
  await startWorker(rig);
  const served = await startConsole(rig);
  const browser = await launchChromium();
  const page = await browser.newPage();
  await page.goto(served.link);
  const timePage: Site['timePage'] = async (what, hash, selector) => {
    const ms = await medianTime(5, async () => {
      await page.goto('about:blank');
      await page.goto(served.url + hash);
      await page.locator(selector).first().waitFor();
    });
    await page.goto('about:blank');
    showDoors(what, ['', '', figure(ms)]);
  };
  showDoors('Milliseconds', ['library', 'command', 'HTTP']);
  for (const feature of [inbox, transcript, message])
    for (const times of [1, 10]) await feature(rig, { ...served, timePage }, times);
  await browser.close();
}

async function inbox(rig: Rig, { http, timePage }: Site, times: number) {
  const { perdure } = rig;
  const count = scaled(100 * times);
  rig.api.respond(payOnce);
  await fillInbox(perdure, count);
  await timeDoors(rig, `The inbox, with ${count} changes`, {
    prepare: nothing,
    library: () => perdure.approvals.list(),
    command: () => [['approvals']],
    http: () => http('GET /approvals?limit=1000'),
  });
  await timePage('  in the console', '#/', '.card');
  await timeDoors(rig, '  a list of as many conversations', {
    prepare: nothing,
    library: () => perdure.list({ limit: count }),
    command: () => [['list', '--limit', `${count}`]],
    http: () => http(`GET /conversations?limit=${count}`),
  });
  await timeDoors(rig, '  approve one, to its receipt', {
    prepare: async () => (await fillInbox(perdure, count))[0].id,
    library: (id) => perdure.approvals.approve(id, { by: 'ops' }),
    command: (id) => [['approve', id]],
    http: (id) => http(`POST /approvals/${id}/approve`, {}),
  });
}

async function transcript(rig: Rig, { http, timePage }: Site, times: number) {
  const steps = scaled(100 * times);
  let step = 0;
  rig.api.respond((request) =>
    request.tool_choice ? 'A summary.' : step++ < steps ? callTool('read', { bytes: 4000 }) : 'Done.',
  );
  const conversation = rig.perdure.conversation((await converse(rig, 'Go.', 'compacting')).conversationId);
  const { id } = conversation;
  await timeDoors(rig, `A transcript of ${steps} steps of 4 KB`, {
    prepare: nothing,
    library: () => conversation.messages(),
    command: () => [['show', id]],
    http: () => http(`GET /conversations/${id}/messages`),
  });
  await timePage('  in the console', `#/conversations/${id}`, '.bubble');
  await timeDoors(rig, '  send to it, to the result', {
    prepare: nothing,
    library: async () => (await conversation.send('More.')).result(),
    command: () => [['send', id, 'More.']],
    http: async () => {
      await http(`POST /conversations/${id}/messages`, { message: 'More.' });
      await http(`GET /conversations/${id}/result`);
    },
  });
  await timeDoors(rig, '  fork it', {
    prepare: nothing,
    library: () => conversation.fork(),
    command: () => [['fork', id]],
    http: () => http(`POST /conversations/${id}/fork`, {}),
  });
  await timeDoors(rig, '  delete a fork', {
    prepare: () => conversation.fork(),
    library: (copy) => copy.delete(),
    command: (copy) => [['delete', copy.id]],
    http: (copy) => http(`DELETE /conversations/${copy.id}`),
  });
}

async function message(rig: Rig, { http }: Site, times: number) {
  const text = 'word '.repeat(scaled(60_000 * times));
  rig.api.respond(() => 'Done.');
  await timeDoors(rig, `Start with a message of ${text.length / 1000} KB, to the result`, {
    prepare: nothing,
    library: () => converse(rig, text),
    command: () => [['start', 'agent', '-'], text],
    http: async () => {
      const { conversationId } = await http('POST /conversations', { agent: 'agent', message: text });
      await http(`GET /conversations/${conversationId}/result`);
    },
  });
}
