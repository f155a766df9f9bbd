const { ChatAnthropic } = require('@langchain/anthropic');
const { tool } = require('@langchain/core/tools');
const langgraph = require('@langchain/langgraph');
const { PostgresSaver } = require('@langchain/langgraph-checkpoint-postgres');
const { ToolNode, toolsCondition } = require('@langchain/langgraph/prebuilt');
const { z } = require('zod');
const { MAX_TOKENS, MODEL, READ } = require('../loops/model');
const { serve, standIn } = require('../loops/process');
const { readRecords } = require('../loops/read');

// The other kind of state, MessagesDeltaValue, is experimental. It stores only what each step adds.
const [database, state = 'MessagesValue'] = process.argv.slice(2);
const { START, END, StateGraph, StateSchema } = langgraph;

const tools = [tool(readRecords, { ...READ, schema: z.object({ bytes: z.number() }) })];
const model = new ChatAnthropic({
  model: MODEL,
  maxTokens: MAX_TOKENS,
  apiKey: standIn.apiKey,
  anthropicApiUrl: standIn.baseURL,
}).bindTools(tools);

const checkpointer = PostgresSaver.fromConnString(database);
const graph = new StateGraph(new StateSchema({ messages: langgraph[state] }))
  .addNode('model', async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
  .addNode('tools', new ToolNode(tools))
  .addEdge(START, 'model')
  .addConditionalEdges('model', toolsCondition, ['tools', END])
  .addEdge('tools', 'model')
  .compile({ checkpointer });

async function converse(content, thread_id) {
  // By default a step starts before the one before it has been stored.
  const config = { configurable: { thread_id }, durability: 'sync', recursionLimit: 100_000 };
  const { messages } = await graph.invoke({ messages: [{ role: 'user', content }] }, config);
  return messages.at(-1).text;
}

void checkpointer.setup().then(() => serve(converse));
