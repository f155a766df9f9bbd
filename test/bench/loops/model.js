// What every contender asks of the model. It imports nothing, so that a workflow can use it.
exports.MODEL = 'claude-sonnet-5-6';
exports.READ = { name: 'read', description: 'Returns that many bytes.' };
/** Anthropic's SDK refuses a much higher limit unless it streams. */
exports.MAX_TOKENS = 4096;
