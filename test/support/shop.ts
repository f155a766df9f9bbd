import { Blocked, type Approval } from 'perdure';
import { callTool, think } from 'perdure/testing';
import { z } from 'zod';
import { tool, world } from './world';

/** An order whose total the test can move, and a refund tool that depends on it. */
export function shop(approval: Approval<any> = {}) {
  const order = { total: 500, refunded: [] as number[] };
  const refund = tool('refund', 'write', {
    input: z.object({ amount: z.number().positive() }),
    guard: ({ amount }) => {
      if (amount > order.total) throw new Blocked('That is more than the order.');
    },
    approval: {
      preview: ({ amount }) => ({
        title: `Refund ${amount}`,
        changes: [{ target: 'order', field: 'total', from: order.total, to: order.total - amount }],
      }),
      ...approval,
    },
    run: ({ amount }) => {
      order.total -= amount;
      order.refunded.push(amount);
      return `Refunded ${amount}.`;
    },
  });
  return { order, refund };
}

/** A conversation that is waiting on a refund. */
export async function parked(approval = {}, amount = 100, definition = {}, options = {}) {
  const { order, refund } = shop(approval);
  const env = await world(
    { tools: [refund], ...definition },
    [think(callTool('refund', { amount }))],
    options,
  );
  env.api.respond(() => 'Noted.');
  const started = await env.start('Refund me.', { context: { tenant: 'acme' } });
  const [change] = await env.pending();
  return { ...env, ...started, order, refund, change, approvals: env.perdure.approvals };
}
