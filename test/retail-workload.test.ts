import { ToolError } from 'perdure';
import { z } from 'zod';
import { describeWithRecordings, readRecording, WORKLOAD } from './support/recordings';
import { tool, until, world } from './support/world';

const callsIn = (messages: any[]) =>
  messages.flatMap(({ content }) => content).filter(({ type }) => type === 'tool_use');
const same = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

describeWithRecordings('the retail workload', () => {
  test('runs all 60 conversations at once, with every write approved from the inbox and run exactly once', async () => {
    const { system, tools: declared, conversations } = readRecording(WORKLOAD);
    const ran = conversations.map((): any[] => []);

    const tools = declared.map(({ name, writes, input_schema }: any) =>
      tool(name, writes ? 'write' : 'read', {
        input: z.fromJSONSchema(input_schema),
        run: (input, { context: index, approvedBy }) => {
          const { messages } = conversations[index];
          const { id } = callsIn(messages).find(
            (call) =>
              call.name === name &&
              same(call.input, input) &&
              !ran[index].some((done: any) => done.id === call.id),
          );
          ran[index].push({ id, writes, approvedBy });
          const result = messages
            .flatMap(({ content }: any) => content)
            .find((block: any) => block.tool_use_id === id);
          if (result.is_error) throw new ToolError(result.content);
          return result.content;
        },
      }),
    );
    // The first message is tagged with the conversation's index, as two may begin alike.
    const { start, perdure } = await world({ system, tools }, ({ messages }: any) => {
      const { content, stop_reason } = conversations[messages[0].content[0].text].messages[messages.length];
      return { content, stop_reason };
    });

    let playing = true;
    const played = Promise.all(
      conversations.map(async ({ messages }: any, index: number) => {
        const [first, ...later] = messages.filter(
          ({ role, content }: any) => role === 'user' && content[0].type === 'text',
        );
        const { turn, conversation } = await start([{ type: 'text', text: `${index}` }, ...first.content], {
          context: index,
        });
        const results = [await turn.result()];
        for (const { content } of later) results.push(await (await conversation.send(content)).result());
        expect(results.filter(({ outcome }) => outcome !== 'completed')).toEqual([]);
        expect(await conversation.messages()).toHaveLength(messages.length);
      }),
    ).finally(() => (playing = false));
    const operator = until(async () => {
      const inbox = await perdure.approvals.list();
      for (const receipt of await Promise.all(
        inbox.map(({ id }) => perdure.approvals.approve(id, { by: 'ops' })),
      ))
        expect(receipt.accepted).toBe(true);
      return !playing;
    }, 170_000);
    await Promise.all([played, operator]);

    const ids = (calls: any[]) => calls.map(({ id }) => id).sort();
    expect(ran.map(ids)).toEqual(conversations.map(({ messages }: any) => ids(callsIn(messages))));
    expect(
      ran
        .flat()
        .filter(({ writes }: any) => writes)
        .map(({ approvedBy }: any) => approvedBy),
    ).toEqual(Array(82).fill('ops'));
    expect(await perdure.approvals.list({ status: ['applied', 'failed'], decidedBy: 'ops' })).toHaveLength(
      82,
    );
  }, 180_000);
});
