import pMap from 'p-map';
import type { Perdure } from 'perdure/client';
import { callTool, lastToolResults, type Request } from 'perdure/testing';
import { range, until } from './measure';

/** The reply is the tool's result, which is the time at which it started. */
export const payOnce = (request: Request) => lastToolResults(request)[0]?.text ?? callTool('pay');

/** Starts conversations until `count` changes are waiting, and returns those, oldest first. */
export async function fillInbox(perdure: Perdure, count: number) {
  const changes = await perdure.approvals.list({ limit: count });
  // In batches, so that the inbox grows as a worker would fill it and not from one great backlog.
  while (changes.length < count) {
    const limit = Math.min(200, count - changes.length);
    await pMap(range(limit), () => perdure.start('agent', 'Pay.'), { concurrency: 20 });
    const batch = () => perdure.approvals.list({ after: changes.at(-1)?.id, limit });
    await until(async () => (await batch()).length === limit, 50);
    changes.push(...(await batch()));
  }
  return changes;
}

export async function approvalToStart(perdure: Perdure, change: { id: string; conversationId: string }) {
  const sent = Date.now();
  await perdure.approvals.approve(change.id, { by: 'ops' });
  const { text } = await perdure.conversation(change.conversationId).turn().result();
  return Number(text) - sent;
}
