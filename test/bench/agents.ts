import { defineAgent, defineTool } from 'perdure';
import { agentTool, bashTool, memoryTool, textEditorTool } from 'perdure/tools';
import { z } from 'zod';
import { MODEL, READ } from './loops/model';
import { readRecords } from './loops/read';

const reader = (local?: boolean) =>
  defineTool({ ...READ, input: z.object({ bytes: z.number() }), effect: 'read', local, run: readRecords });

const pay = defineTool({
  name: 'pay',
  description: 'Returns the time at which it started.',
  input: z.object({}),
  effect: 'write',
  run: () => Date.now(),
});

const shared = { model: MODEL, tools: [reader(), pay], limits: { turn: { modelCalls: 100_000 } } };

const helper = defineAgent({ name: 'helper', model: MODEL });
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
  defineAgent({ name: 'local', ...shared, tools: [reader(true), pay] }),
  defineAgent({ name: 'compacting', ...shared, compactAt: 50_000 }),
];
