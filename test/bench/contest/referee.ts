import { callTool, type Request, type StandIn } from 'perdure/testing';
import { textOf } from '../../../protocol/content';
import { range, time } from '../measure';
import type { Load } from './workloads';

const DONE = 'Done.';

/** Plays the model for every contender alike, and checks that each really does every step, once. */
export class Referee {
  /** Of the latest run. */
  requests = 0;
  private load!: Load;

  constructor(api: StandIn) {
    api.respond((request) => this.answer(request));
  }

  /** `talk` holds one conversation, and returns its last reply. */
  async time(talk: (message: string) => Promise<string>, load: Load) {
    [this.load, this.requests] = [load, 0];
    const ms = await time(async () => {
      const replies = await Promise.all(range(load.atOnce).map(() => talk('Go.')));
      if (replies.some((reply) => reply !== DONE)) throw new Error(`Wrong replies: ${replies}`);
    });
    const expected = load.atOnce * (load.steps + 1);
    if (this.requests !== expected) throw new Error(`${this.requests} requests were made, not ${expected}.`);
    return ms;
  }

  private answer({ messages }: Request) {
    const { steps, bytes } = this.load;
    this.requests++;
    if (messages.length <= steps * 2) return callTool('read', { bytes });
    const whole = messages
      .flatMap(({ content }): any => content)
      .flatMap((block) => (block.type === 'tool_result' ? textOf(block.content) : []))
      .filter((result) => result.length === bytes);
    const { size } = new Set(whole);
    return size === steps ? DONE : `The last request held ${size} of ${steps} results.`;
  }
}
