import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { defineTool } from 'perdure';
import { z } from 'zod';

const handoff = z.object({
  reason: z.enum(['asked_for_person', 'claim', 'billing', 'complaint']),
  summary: z.string().describe('What the customer needs, so that they do not have to say it again.'),
});
export type Handoff = z.infer<typeof handoff>;

export const HANDED_OVER = 'A colleague has the conversation, and will reply here within one working hour.';

export const escalate = defineTool({
  name: 'escalate',
  description: 'Hand the conversation to a person on the support team.',
  input: handoff,
  effect: 'idempotent-write',
  approval: false,
  // A folder serves as the team's queue. The key names the file, so a retry leaves no second one.
  async run(input, { conversationId, idempotencyKey }) {
    const folder = process.env.SUPPORT_HANDOFFS ?? '.perdure/handoffs';
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, `${idempotencyKey}.json`), JSON.stringify({ conversationId, ...input }));
    return HANDED_OVER;
  },
});
