import type { Tool } from 'perdure';
import { callTool, lastToolResults } from 'perdure/testing';
import { world } from './world';

/** A conversation in which the test plays Claude: each `use` is a turn with one call, and gives its result. */
export async function using(tools: Tool<any>[], options = {}) {
  const env = await world({ tools }, () => 'Ready.', options);
  async function conversation(context?: unknown) {
    const asked = await env.ask('Hello', { context });
    async function respond(reply: any) {
      let request: any;
      env.api.script(reply, (next) => ((request = next), 'Done.'));
      await asked.send();
      return lastToolResults(request).map((result, index) => ({
        ...result,
        block: request.messages.at(-1).content[index],
      }));
    }
    const use = async (input: object, name = tools[0].name) => (await respond(callTool(name, input)))[0];
    return { ...asked, respond, use };
  }
  return { ...env, ...(await conversation()), newConversation: conversation };
}
