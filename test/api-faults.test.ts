// Every fault here is made up.
import Anthropic from '@anthropic-ai/sdk';
import { apiError, callTool, say, think } from 'perdure/testing';
import { QUICKLY, tool, world } from './support/world';

test.each([408, 409, 429, 500, 503, 504, 529])('a %d is retried', async (status) => {
  const { ask } = await world({}, [apiError(status), 'Back.']);
  expect((await ask()).result).toMatchObject({
    outcome: 'completed',
    text: 'Back.',
    usage: { model_calls: 1 },
  });
});

test.each([
  ['invalid_request_error', apiError(400)],
  ['billing_error', apiError(402)],
  ['permission_error', apiError(403)],
  ['request_too_large', apiError(413)],
  ['rate_limit_error', apiError(429, { errorCode: 'enforced_spend_limit_reached' })],
  ['rate_limit_error', apiError(429, { errorCode: 'contract_spend_limit_reached' })],
  ['rate_limit_error', apiError(429, { headers: { 'retry-after': '86400' } })],
  ['invalid_request_error', say('Half', { breakWith: 'invalid_request_error' })],
])('%s fails the turn at once, and not the conversation (%#)', async (type, fault) => {
  const { ask, api } = await world({}, [fault, 'Back.']);
  const { result, send } = await ask('First');
  expect(result).toMatchObject({ outcome: 'failed', text: '', error: { type } });
  expect(api.requests).toHaveLength(1);
  expect((await send()).text).toBe('Back.');
  expect(JSON.stringify(api.requests[1].messages)).toContain('First');
});

test('a bad key says so, without showing the key', async () => {
  const { ask, api, startWorker } = await world({}, [], {
    standIn: { apiKey: 'right' },
    invalidRequestsExpected: true,
  });
  await startWorker({ anthropic: new Anthropic({ baseURL: api.url, apiKey: 'wrong-secret' }) });
  const { result, handle } = await ask();
  expect(result.error).toEqual({
    type: 'authentication_error',
    message: expect.stringContaining('ANTHROPIC_API_KEY'),
  });
  expect(api.rejections).toHaveLength(1);
  expect(JSON.stringify([result, await handle.fetchHistory()])).not.toContain('wrong-secret');
});

test('a bad model says so', async () => {
  const { ask, api } = await world({ model: 'claude-sonet-5-6' }, [], { invalidRequestsExpected: true });
  expect((await ask()).result.error).toEqual({
    type: 'not_found_error',
    message: expect.stringMatching(/claude-sonet-5-6.*agent's model/),
  });
  expect(api.rejections).toHaveLength(1);
});

test.each([
  [{ 'retry-after': '3' }, 3],
  [{ 'retry-after-ms': '2000', 'retry-after': '60' }, 2],
])('%j sets the delay of the next attempt', async (headers, seconds) => {
  const { start } = await world({}, [apiError(429, { headers }), 'Back.']);
  const { turn, handle } = await start();
  await turn.result();
  const started = (await handle.fetchHistory()).events!.map(
    (event) => event.activityTaskStartedEventAttributes,
  );
  const { lastFailure } = started.find((attributes) => attributes?.attempt === 2)!;
  expect(Number(lastFailure!.applicationFailureInfo!.nextRetryDelay!.seconds)).toBe(seconds);
});

test.each(['overloaded_error', 'disconnect', 'early_end'])(
  'a stream that breaks with %s is discarded and retried',
  async (breakWith) => {
    const { ask } = await world({}, [say('The wrong half of an answer', { breakWith }), 'The whole answer.']);
    const { result, conversation } = await ask();
    expect(result.text).toBe('The whole answer.');
    expect(JSON.stringify(await conversation.messages({ all: true }))).not.toContain('wrong');
  },
);

test('Temporal is the only retry layer, even with a client that would retry, and it is bounded', async () => {
  const { ask, api, startWorker } = await world({ retry: { ...QUICKLY, maximumAttempts: 3 } }, () =>
    apiError(529),
  );
  await startWorker({ anthropic: new Anthropic({ baseURL: api.url, apiKey: 'dummy', maxRetries: 5 }) });
  expect((await ask()).result).toMatchObject({ outcome: 'failed', error: { type: 'overloaded_error' } });
  expect(api.requests).toHaveLength(3);
});

describe('content that the API rejects', () => {
  const poison = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'cG9pc29u' } };
  const picky = (request: object) => (JSON.stringify(request).includes('cG9pc29u') ? apiError(400) : 'Fine.');

  test('in a message is not retried, and is left out from the next message on', async () => {
    const { ask, api } = await world({}, picky);
    const { result, send } = await ask([poison]);
    expect(result.outcome).toBe('failed');
    expect(api.requests).toHaveLength(1);
    expect((await send('Plain text')).text).toBe('Fine.');
    const before = api.requests.length;
    expect((await send('More')).text).toBe('Fine.');
    expect(api.requests).toHaveLength(before + 1);
  });

  test('in a tool result leaves the call answered', async () => {
    const { ask, api } = await world({ tools: [tool('snap', 'read', { run: () => [poison] })] }, [
      think(callTool('snap')),
    ]);
    api.respond(picky);
    const { result, send } = await ask();
    expect(result.outcome).toBe('failed');
    expect((await send('Plain text')).text).toBe('Fine.');
    expect(api.requests.at(-1)!.messages[2].content).toMatchObject([{ type: 'tool_result' }]);
  });

  test.each([
    ['an attachment', [poison, { type: 'text', text: 'Kept' }], true],
    ['anything else', 'Kept cG9pc29u', false],
  ])('after it was once accepted is given up too, if it is %s', async (_, message, restIsKept) => {
    const { ask, api } = await world({}, [think(say('Seen.'))]);
    const { send } = await ask(message);
    api.respond(picky);
    expect([(await send()).outcome, (await send()).outcome]).toEqual(['failed', 'completed']);
    const before = api.requests.length;
    expect((await send()).outcome).toBe('completed');
    expect(api.requests).toHaveLength(before + 1);
    expect(JSON.stringify(api.requests.at(-1)).includes('Kept')).toBe(restIsKept);
  });

  test('is not blamed when the request fails without it too', async () => {
    const { ask, api } = await world({}, [apiError(400), apiError(400), apiError(400), 'Fine.']);
    const { send } = await ask('Innocent');
    expect((await send()).outcome).toBe('failed');
    await send();
    expect(JSON.stringify(api.requests.at(-1))).toContain('Innocent');
  });

  test('is dropped for good if it is thinking', async () => {
    const unbound = apiError(400, {
      message: 'messages.1: this `thinking` block is bound to a different conversation',
    });
    const { ask, api } = await world({}, [think(say('One.')), unbound, think(say('Two.')), 'Three.']);
    const { send } = await ask();
    expect((await send()).text).toBe('Two.');
    await send();
    const types = api.requests
      .at(-1)!
      .messages.filter(({ role }) => role === 'assistant')
      .map(({ content }: any) => content[0].type);
    expect(types).toEqual(['text', 'thinking']);
  });

  test('is dropped if it is an expired container', async () => {
    const gone = apiError(400, { message: 'The container has expired.' });
    const { ask, api } = await world({}, [say('One.', { container: { id: 'container_1' } }), gone, 'Two.']);
    expect((await (await ask()).send()).text).toBe('Two.');
    expect(api.requests.map(({ container }) => container)).toEqual([undefined, 'container_1', undefined]);
  });
});
