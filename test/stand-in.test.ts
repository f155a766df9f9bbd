import { callTool, say, startStandIn, think, type StandIn } from 'perdure/testing';
import { afterThisTest } from './support/clean-up';

const user = (...content: any[]) => ({ role: 'user', content: content.map(block) });
const claude = (...content: any[]) => ({ role: 'assistant', content: content.map(block) });
const block = (part: any) => (typeof part === 'string' ? { type: 'text', text: part } : part);
const use = (id = 'a') => ({ type: 'tool_use', id, name: 'look', input: {} });
const result = (id = 'a', rest = {}) => ({ type: 'tool_result', tool_use_id: id, content: 'ok', ...rest });
const look = { name: 'look', input_schema: { type: 'object' } };
const cached = (text: string, ttl = '5m') => ({
  type: 'text',
  text,
  cache_control: { type: 'ephemeral', ttl },
});
const said = (...messages: object[]) => ({ messages: [user('Hi'), ...messages] });

async function standIn(...script: any[]) {
  const api = await startStandIn({ script });
  api.respond(() => 'Fine.');
  afterThisTest(() => api.close());
  return api;
}

const ask = (api: StandIn, fields: object = {}) =>
  api
    .client()
    .beta.messages.create({ model: 'claude-sonnet-5-6', max_tokens: 2000, ...said(), ...fields } as any, {
      timeout: 30_000,
    });

test.each<[RegExp, object]>([
  [/without `tool_result`/, said(claude(use()), user('Text'))],
  [/without `tool_result`.*: b/, said(claude(use('a'), use('b')), user(result('a')))],
  [/without `tool_result`/, said(claude(use()))],
  [/unexpected `tool_use_id`/, said(claude('Hm'), user(result()))],
  [/unexpected `tool_use_id`/, said(claude(use()), user(result(), result()))],
  [/must come before/, said(claude(use()), user('Text', result()))],
  [/must be unique/, said(claude(use()), user(result()), claude(use()), user(result()))],
  [/must match/, said(claude(use('a.b')), user(result('a.b')))],
  [/non-whitespace/, said(claude(' \n'), user('Hi'))],
  [/non-whitespace/, said(claude(use()), user(result('a', { content: [block('')] })))],
  [/non-empty content/, said(claude(), user('Hi'))],
  [/cannot be empty if `is_error`/, said(claude(use()), user(result('a', { content: '', is_error: true })))],
  [
    /must be text if `is_error`/,
    said(claude(use()), user(result('a', { content: [{ type: 'image' }], is_error: true }))),
  ],
  [/lone surrogate/, said(user('half \ud83d'))],
  [/not allowed in assistant/, said(claude({ type: 'document' }), user('Hi'))],
  [/citations/, said(user({ ...block('Hi'), citations: [{}] }))],
  [/prefill/, said(claude('Sure'))],
  [/whitespace/, { ...said(claude('Sure ')), model: 'claude-haiku-4-5' }],
  [/without a corresponding result/, said(claude({ ...use(), type: 'server_tool_use' }), user('Hi'))],
  [/system message/, said(claude('Hm'), { role: 'system', content: 'New rule.' })],
  [/signature/, said(claude({ type: 'thinking', thinking: '', signature: 'forged' }, 'Hm'), user('Hi'))],
  [/container/, said(claude({ ...use(), caller: { type: 'code_execution_20260120' } }), user(result()))],
  [/at most 100000/, { messages: Array(100_001).fill({ role: 'user', content: 'a' }) }],
  [/tool name/, { tools: [{ ...look, name: 'a.b' }] }],
  [/unique/, { tools: [look, look] }],
  [/additionalProperties/, { tools: [{ ...look, strict: true }] }],
  [
    /"minimum"/,
    {
      output_config: {
        format: { type: 'json_schema', schema: { type: 'array', items: { type: 'number', minimum: 1 } } },
      },
    },
  ],
  [/computer_20251124/, { tools: [{ type: 'computer_20251124', name: 'computer' }] }],
  [
    /breakpoints/,
    {
      ...said(user(...['a', 'b', 'c', 'd'].map((text) => cached(text)))),
      cache_control: { type: 'ephemeral' },
    },
  ],
  [/1h must come before/, said(user(cached('a'), cached('b', '1h')))],
  [/temperature/, { temperature: 0, model: 'claude-haiku-4-5' }],
  [/forced/, { tools: [look], tool_choice: { type: 'any' } }],
  [/only type adaptive/, { thinking: { type: 'disabled' } }],
  [
    /only type adaptive or disabled/,
    { thinking: { type: 'enabled', budget_tokens: 1024 }, model: 'claude-opus-4-7' },
  ],
  [/budget_tokens/, { thinking: { type: 'enabled', budget_tokens: 2000 }, model: 'claude-haiku-4-5' }],
  [
    /high effort/,
    { thinking: { type: 'disabled' }, output_config: { effort: 'max' }, model: 'claude-haiku-5-5' },
  ],
  [/no effort/, { output_config: { effort: 'low' }, model: 'claude-haiku-4-5' }],
  [/at most 64000/, { max_tokens: 64_001, model: 'claude-haiku-4-5' }],
  [/max_tokns/, { max_tokns: 1 }],
])('rejects with %s (%#)', async (reason, fields) => {
  const api = await standIn();
  await expect(ask(api, fields)).rejects.toMatchObject({
    status: 400,
    type: 'invalid_request_error',
    message: expect.stringMatching(reason),
  });
  expect([api.rejections.length, api.requests.length]).toEqual([1, 0]);
});

test.each<object>([
  said(claude(use('a'), use('b')), user(result('b')), user(result('a'), 'Text after.')),
  said({ role: 'system', content: 'New rule.' }),
  { ...said(claude('Sure')), model: 'claude-haiku-4-5-20251001' },
  { tools: [look], tool_choice: { type: 'any' }, model: 'claude-haiku-5-5', thinking: { type: 'disabled' } },
])('accepts what the API accepts (%#)', async (fields) => {
  expect(await ask(await standIn(), fields)).toMatchObject({
    content: [{ text: 'Fine.' }],
    stop_reason: 'end_turn',
  });
});

test('thinking is bound to all that came before it', async () => {
  const api = await standIn(...['One', 'Two', 'Three'].map((text) => think(say(text), text)));
  const base = { system: 'Rules.', tools: [look] };
  const messages: any[] = [user('Hi')];
  for (let n = 0; n < 3; n++)
    messages.push(claude(...(await ask(api, { ...base, messages })).content), user('More'));
  const changing = (index: number, content: any[]) => ({
    messages: messages.with(index, { ...messages[index], content }),
  });
  const without = (index: number) => changing(index, messages[index].content.slice(1));

  const edits = [{ system: 'Other.' }, { tools: [] }, changing(0, [block('Edited')]), without(3)];
  for (const edit of edits)
    await expect(ask(api, { ...base, messages, ...edit })).rejects.toThrow(
      /bound to a different conversation/,
    );
  const reworded = changing(1, [{ ...messages[1].content[0], thinking: 'Other' }, messages[1].content[1]]);
  await expect(ask(api, { ...base, ...reworded })).rejects.toThrow(/Invalid `signature`/);

  const harmless = [
    { model: 'claude-opus-5-6' },
    without(1),
    without(5),
    changing(0, [cached('Hi')]),
    { tools: [look, { ...look, name: 'later', defer_loading: true }] },
  ];
  for (const edit of harmless) await ask(api, { ...base, messages, ...edit });
  expect(api.rejections).toHaveLength(5);
});

test('streams what it would have sent whole', async () => {
  const reply = think(
    {
      content: [
        'A reply that takes several deltas. 😀'.repeat(3),
        ...callTool('look', { deep: { list: [1, 'two'] } }).content!,
      ],
    },
    'Hm.',
  );
  const stream = (await standIn(reply))
    .client()
    .beta.messages.stream({ model: 'claude-sonnet-5-6', max_tokens: 9, ...said() } as any);
  const deltas: string[] = [];
  const message = await stream.on('text', (text) => deltas.push(text)).finalMessage();
  expect(message).toMatchObject({ stop_reason: 'tool_use', content: reply.content!.map(block) });
  expect(deltas.length).toBeGreaterThan(3);
});

test('says so when its script has run out, or a model is retired', async () => {
  const api = await startStandIn();
  afterThisTest(() => api.close());
  await expect(ask(api)).rejects.toThrow(/stand-in.*run out/);
  await expect(ask(api, { model: 'claude-sonnet-4-20250514' })).rejects.toMatchObject({ status: 404 });
});

test('answers a request that breaks the rules when checks are off', async () => {
  const api = await startStandIn({ script: ['Fine.'], checkRequests: false });
  afterThisTest(() => api.close());
  expect((await ask(api, said(claude(use()), user('Text')))).content).toEqual([block('Fine.')]);
});

test('reports each delta as it sends it', async () => {
  const sent: any[] = [];
  const text = 'Long enough to be sent in three deltas.';
  const api = await standIn(say(text, { onDelta: (delta) => sent.push(delta) }));
  const request: any = { model: 'claude-sonnet-5-6', max_tokens: 2000, ...said() };
  await api.client().messages.stream(request).done();
  expect(sent).toHaveLength(3);
  expect(sent.map((delta) => delta.text).join('')).toBe(text);
});
