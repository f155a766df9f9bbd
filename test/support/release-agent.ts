import { defineAgent, defineTool } from 'perdure';
import { z } from 'zod';

const base = {
  description: 'For the record.',
  input: z.looseObject({}),
  effect: 'write',
  run: () => 'done',
} as const;

/** The agent behind test/fixtures/releases, which goes down every branch of the workflow. */
export const releaseAgent = (facts = { total: 100 }) =>
  defineAgent({
    name: 'agent',
    model: 'claude-sonnet-5-6',
    fallbackModel: 'claude-opus-4-8',
    tools: [
      defineTool({ ...base, name: 'look', effect: 'read' }),
      defineTool({ ...base, name: 'glance', effect: 'read', local: true }),
      defineTool({
        ...base,
        name: 'pay',
        approval: {
          expiresAfter: '10 years',
          preview: () => ({
            title: 'Pay',
            changes: [{ target: 'order', field: 'total', from: facts.total }],
          }),
        },
      }),
      defineTool({ ...base, name: 'hurry', approval: { expiresAfter: 200 } }),
      defineTool({
        ...base,
        name: 'hang',
        approval: false,
        timeout: 200,
        retry: { maximumAttempts: 1 },
        run: () => new Promise(() => {}),
      }),
    ],
    checkReply: (reply) => reply !== 'Wrong',
    onChange: () => {},
  });
