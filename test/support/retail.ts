// Replays the recorded retail workload, for its test and for the benchmark.
import { setTimeout as sleep } from 'node:timers/promises';
import { defineTool, ToolError } from 'perdure';
import type { Perdure } from 'perdure/client';
import { z } from 'zod';

const blocksIn = (messages: any[]) => messages.flatMap(({ content }) => content);
const same = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

export const callsIn = (messages: any[]) => blocksIn(messages).filter(({ type }) => type === 'tool_use');

export function retailReplay({ system, tools: declared, conversations }: any) {
  /** The calls that have run, for each conversation. */
  const ran: { id: string; writes: boolean; approvedBy?: string }[][] = conversations.map(() => []);

  const tools = declared.map(({ name, writes, input_schema }: any) =>
    defineTool({
      name,
      description: name,
      effect: writes ? 'write' : 'read',
      input: z.fromJSONSchema(input_schema),
      run: (input, { context: index, approvedBy }: any) => {
        const { messages } = conversations[index];
        const { id } = callsIn(messages).find(
          (call) =>
            call.name === name && same(call.input, input) && !ran[index].some((done) => done.id === call.id),
        );
        ran[index].push({ id, writes, approvedBy });
        const result = blocksIn(messages).find((block) => block.tool_use_id === id);
        if (result.is_error) throw new ToolError(result.content);
        return result.content;
      },
    }),
  );

  // The first message is tagged with the conversation's index, as two may begin alike.
  function script({ messages }: any) {
    const { content, stop_reason } = conversations[messages[0].content[0].text].messages[messages.length];
    return { content, stop_reason };
  }

  async function customer(perdure: Perdure, index: number) {
    const [first, ...later] = conversations[index].messages.filter(
      ({ role, content }: any) => role === 'user' && content[0].type === 'text',
    );
    const message = [{ type: 'text', text: `${index}` }, ...first.content];
    const turn = await perdure.start('agent', message, { context: index });
    const conversation = perdure.conversation(turn.conversationId);
    const results = [await turn.result()];
    for (const { content } of later) results.push(await (await conversation.send(content)).result());
    return { conversation, results };
  }

  /** Plays every conversation at once with the agent named `agent`, and approves each write as `ops`. */
  async function play(perdure: Perdure) {
    let playing = true;
    async function operator() {
      const receipts = [];
      for (; playing; await sleep(15)) {
        const inbox = await perdure.approvals.list();
        receipts.push(
          ...(await Promise.all(inbox.map(({ id }) => perdure.approvals.approve(id, { by: 'ops' })))),
        );
      }
      return receipts;
    }
    const customers = Promise.all(ran.map((_, index) => customer(perdure, index)));
    const [played, receipts] = await Promise.all([customers.finally(() => (playing = false)), operator()]);
    return { played, receipts };
  }

  return { definition: { system, tools }, script, play, ran };
}
