// The two kinds of step that the usual loop takes, on Anthropic's own SDK.
const { Anthropic } = require('@anthropic-ai/sdk');
const { MAX_TOKENS, MODEL, READ } = require('./model');
const { standIn } = require('./process');
const { readRecords } = require('./read');

const anthropic = new Anthropic({ ...standIn, maxRetries: 0 });
const input_schema = { type: 'object', properties: { bytes: { type: 'number' } }, required: ['bytes'] };
const tools = [{ ...READ, input_schema }];

exports.callModel = (messages) =>
  anthropic.messages.create({ model: MODEL, max_tokens: MAX_TOKENS, tools, messages });

exports.read = async (input) => readRecords(input);
