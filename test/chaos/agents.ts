import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineTool, type Effect } from 'perdure';
import { z } from 'zod';

/** Each write leaves a line in a file that Perdure knows nothing of, half-way through its run. */
const tool = (name: string, effect: Effect, approval: boolean, local?: boolean) =>
  defineTool({
    name,
    description: name,
    input: z.object({ tag: z.string() }),
    effect,
    approval,
    local,
    run: async ({ tag }, { idempotencyKey }) => {
      await sleep(100);
      if (effect !== 'read')
        appendFileSync(process.env.LEDGER!, `${JSON.stringify({ name, tag, idempotencyKey })}\n`);
      await sleep(100);
      return tag;
    },
  });

export default defineAgent({
  name: 'agent',
  model: 'claude-sonnet-5-6',
  tools: [
    tool('look', 'read', false),
    tool('peek', 'read', false, true),
    tool('put', 'idempotent-write', false),
    tool('log', 'write', false),
    tool('pay', 'write', true),
  ],
  retry: { maximumInterval: '2s' },
});
