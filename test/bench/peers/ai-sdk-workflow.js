const { temporalProvider } = require('@temporalio/ai-sdk/workflow');
const { proxyActivities } = require('@temporalio/workflow');
const { generateText, stepCountIs, tool } = require('ai');
const { z } = require('zod');
const { MAX_TOKENS, MODEL, READ } = require('../loops/model');

const { read } = proxyActivities({ startToCloseTimeout: '1 minute' });

exports.converse = async (prompt) => {
  const inputSchema = z.object({ bytes: z.number() });
  const { text } = await generateText({
    model: temporalProvider.languageModel(MODEL),
    maxOutputTokens: MAX_TOKENS,
    prompt,
    tools: {
      [READ.name]: tool({ description: READ.description, inputSchema, execute: (input) => read(input) }),
    },
    stopWhen: stepCountIs(100_000),
  });
  return text;
};
