/** The usual agent loop. It imports nothing, so that it can run in a workflow. */
exports.loop = async (message, { callModel, read }) => {
  const messages = [{ role: 'user', content: message }];
  for (;;) {
    const { content, stop_reason } = await callModel(messages);
    if (stop_reason !== 'tool_use') return content[0].text;
    const results = [];
    for (const { id, input } of content.filter(({ type }) => type === 'tool_use'))
      results.push({ type: 'tool_result', tool_use_id: id, content: await read(input) });
    messages.push({ role: 'assistant', content }, { role: 'user', content: results });
  }
};
