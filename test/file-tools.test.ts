import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { callTool } from 'perdure/testing';
import { memoryTool, textEditorTool } from 'perdure/tools';
import { z } from 'zod';
import { edited } from '../agent/tools/edits';
import { scratchFolder } from './support/clean-up';
import { using } from './support/tool-runs';
import { agent, world } from './support/world';

describe('the text editor', () => {
  test('creates, views, replaces and inserts in real files', async () => {
    const root = scratchFolder();
    const { use, api } = await using([textEditorTool({ root, approval: false })]);
    expect(api.requests[0].tools).toEqual([
      { type: 'text_editor_20250728', name: 'str_replace_based_edit_tool' },
    ]);
    await use({ command: 'create', path: 'app/config.txt', file_text: 'one\na long second line\n' });
    await use({
      command: 'str_replace',
      path: join(root, 'app/config.txt'),
      old_str: 'a long second line',
      new_str: '$& 2',
    });
    await use({ command: 'insert', path: 'app/config.txt', insert_line: 0, insert_text: 'zero' });
    expect(readFileSync(join(root, 'app/config.txt'), 'utf8')).toBe('zero\none\n$& 2\n');
    expect((await use({ command: 'view', path: 'app/config.txt', view_range: [2, -1] })).text).toBe(
      '     2\tone\n     3\t$& 2',
    );
    expect((await use({ command: 'view', path: '.' })).text).toBe(`${root}:\napp/\napp/config.txt`);
    expect((await use({ command: 'str_replace', path: 'app/config.txt', old_str: 'e' })).text).toContain(
      'more than once',
    );
  });

  test('loses none of the edits made at once, and keeps permissions', async () => {
    const root = scratchFolder();
    const file = join(root, 'run.sh');
    writeFileSync(file, 'x'.repeat(1e6), { mode: 0o750 });
    const insert = callTool('str_replace_based_edit_tool', {
      command: 'insert',
      path: file,
      insert_line: 0,
      insert_text: 'added',
    });
    const { ask } = await world({ tools: [textEditorTool({ root, approval: false })] }, ({ messages }) =>
      messages.length > 1 ? 'Done.' : insert,
    );
    await Promise.all([1, 2, 3, 4, 5, 6].map(() => ask()));
    expect(readFileSync(file, 'utf8').match(/added/g)).toHaveLength(6);
    expect([readdirSync(root), statSync(file).mode & 0o777]).toEqual([['run.sh'], 0o750]);
  });

  test('views without asking; an edit asks with its diff, and again if those lines have moved on', async () => {
    const root = scratchFolder();
    const file = join(root, 'app.conf');
    writeFileSync(file, 'host=a\npool=5\n');
    const name = 'str_replace_based_edit_tool';
    const { start, pending, perdure } = await world({ tools: [textEditorTool({ root })] }, [
      callTool(name, { command: 'view', path: file }),
      callTool(name, { command: 'str_replace', path: file, old_str: 'pool=5', new_str: 'pool=9' }),
      'Done.',
    ]);
    const { turn } = await start();
    const [change] = await pending();
    expect(change.preview).toMatchObject({
      title: `Edit ${file}`,
      details: '@@ line 1\n host=a\n-pool=5\n+pool=9',
    });
    writeFileSync(file, 'host=b\npool=5\n');
    await perdure.approvals.approve(change.id, { by: 'ops' });
    await perdure.approvals.approve((await pending())[0].id, { by: 'ops' });
    await turn.result();
    expect(readFileSync(file, 'utf8')).toBe('host=b\npool=9\n');
  });

  test('stays inside its root, links included, and leaves alone what is not text', async () => {
    const folder = scratchFolder();
    const [root, outside] = ['root', 'root-outside'].map((name) => join(folder, name));
    for (const path of [root, outside]) mkdirSync(path);
    writeFileSync(join(outside, 'secret'), 'classified');
    symlinkSync(outside, join(root, 'folder-link'));
    symlinkSync(join(outside, 'secret'), join(root, 'file-link'));
    symlinkSync(join(outside, 'new'), join(root, 'dangling'));
    symlinkSync('loop', join(root, 'loop'));
    writeFileSync(join(root, 'latin1'), Buffer.from('café', 'latin1'));
    execFileSync('mkfifo', [join(root, 'pipe')]);

    const { respond } = await using([textEditorTool({ root, approval: false })]);
    const paths = [
      '../root-outside/secret',
      join(outside, 'secret'),
      'folder-link/secret',
      'folder-link/../root-outside/x/../../../root-outside/secret',
      'file-link',
      'dangling',
      'loop',
      'latin1',
      'pipe',
      'a\0b',
    ];
    const inputs = [
      { command: 'view', path: 'folder-link' },
      { command: 'create', path: 'folder-link/deep/new', file_text: 'x' },
      ...paths.flatMap((path) => [
        { command: 'view', path },
        { command: 'create', path, file_text: 'x' },
      ]),
    ];
    const results = await respond({
      content: inputs.map((input) => ({ type: 'tool_use', name: 'str_replace_based_edit_tool', input })),
    });
    expect(results.filter(({ isError, text }) => !isError || /classified|may have/.test(text))).toEqual([]);
    expect([readdirSync(outside), readFileSync(join(outside, 'secret'), 'utf8')]).toEqual([
      ['secret'],
      'classified',
    ]);
  });

  test.each([
    ['a\nb\nc\n', 'a\nB\nB\nc\n', 'a\nb\nc\nnew\n'],
    ['\uFEFFa\r\nb\r\nc\r\n', '\uFEFFa\r\nB\r\nB\r\nc\r\n', '\uFEFFa\r\nb\r\nc\r\nnew\r\n'],
    ['a\nb\nc', 'a\nB\nB\nc', 'a\nb\nc\nnew\n'],
  ])('edits %j as it was saved', (before, replaced, inserted) => {
    expect(edited(before, { command: 'str_replace', path: 'f', old_str: 'a\nb', new_str: 'a\nB\nB' })).toBe(
      replaced,
    );
    expect(edited(before, { command: 'insert', path: 'f', insert_line: 3, insert_text: 'new' })).toBe(
      inserted,
    );
  });
});

describe('memory', () => {
  const view = { command: 'view', path: '/memories' };
  const create = (path: string, file_text = 'note\n') => ({ command: 'create', path, file_text });

  test("outlasts conversations and workers, and one tenant cannot read another's", async () => {
    const tools = [memoryTool({ approval: false })];
    // This schema drops the tenant, which must not merge the memories.
    const { newConversation, startWorker } = await using(tools, {
      agents: agent({ tools, context: z.object({}).optional() }),
    });
    await (await newConversation({ tenant: 'a', plan: 1 })).use(create('/memories/likes.md', 'tea\n'));
    await startWorker();
    expect(
      (
        await (
          await newConversation({ plan: 1, tenant: 'a' })
        ).use({ command: 'view', path: '/memories/likes.md' })
      ).text,
    ).toBe('     1\ttea');
    for (const context of [{ tenant: 'b', plan: 1 }, undefined])
      expect((await (await newConversation(context)).use(view)).text).toBe('/memories is empty.');
  });

  test('takes each command, and nothing outside /memories', async () => {
    const { use } = await using([memoryTool({ approval: false })]);
    await use(create('/memories/a/one'));
    await use(create('/memories/a/two'));
    await use({ command: 'rename', old_path: '/memories/a', new_path: '/memories/b' });
    await use({ command: 'str_replace', path: '/memories/b/one', old_str: 'note', new_str: 'longer note' });
    await use({ command: 'delete', path: '/memories/b/two' });
    const refused = [
      create('/memories/../etc/x'),
      create('/memories-x/a'),
      create('/memories/b'),
      create('/memories/b/one/x'),
      create('/memories/big', 'x'.repeat(1e6)),
      { command: 'delete', path: '/memories/none' },
    ];
    for (const input of refused) expect((await use(input)).isError).toBe(true);
    expect((await use(view)).text).toBe('/memories/b/one (12 characters)');
  });

  test('loses none of the edits that conversations make at once', async () => {
    const tools = [memoryTool({ approval: false, scope: async ({ tenant }: any) => tenant })];
    const { ask, api, newConversation } = await using(tools);
    const reader = await newConversation({ tenant: 'a' });
    await reader.use(create('/memories/log', ''));
    api.respond(({ messages }) =>
      messages.length > 1
        ? 'Done.'
        : callTool('memory', { command: 'insert', path: '/memories/log', insert_line: 0, insert_text: 'x' }),
    );
    await Promise.all([1, 2, 3, 4, 5, 6].map((user) => ask('Hi', { context: { tenant: 'a', user } })));
    expect((await reader.use(view)).text).toBe('/memories/log (12 characters)');
    api.respond(() => 'Ready.');
    expect((await (await newConversation({})).use(view)).text).toContain('no memory scope');
  });
});
