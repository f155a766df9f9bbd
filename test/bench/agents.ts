import { defineAgent, defineTool } from 'perdure';
import { agentTool, bashTool, memoryTool, textEditorTool } from 'perdure/tools';
import { z } from 'zod';

const read = defineTool({
  name: 'read',
  description: 'Returns that many bytes.',
  input: z.object({ bytes: z.number() }),
  effect: 'read',
  run: ({ bytes }) => 'x'.repeat(bytes),
});

const pay = defineTool({
  name: 'pay',
  description: 'Returns the time at which it started.',
  input: z.object({}),
  effect: 'write',
  run: () => Date.now(),
});

const shared = { model: 'claude-sonnet-5-6', tools: [read, pay], limits: { turn: { modelCalls: 100_000 } } };

const helper = defineAgent({ name: 'helper', model: shared.model });
const approval = false;
const root = `${process.env.LEDGER}-workspace`;
const readyMade = [
  bashTool({ approval, workspace: root }),
  textEditorTool({ approval, root }),
  memoryTool({ approval }),
  agentTool(helper),
];

export default [
  defineAgent({ name: 'equipped', ...shared, tools: readyMade }),
  defineAgent({ name: 'agent', ...shared }),
  defineAgent({ name: 'compacting', ...shared, compactAt: 50_000 }),
];
