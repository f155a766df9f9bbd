import type { BetaMessage } from '@anthropic-ai/sdk/resources/beta/messages';
import { isResponse } from '../../protocol/transcript';
import { objectionIn, type Objection } from './api-errors';
import { compact, dropThinking, isNearlyFull } from './compaction';
import { assemble, type Assembly } from './messages';
import { buildRequest } from './request';
import { stream, type Step } from './step';

export interface Answer {
  message: BetaMessage;
  model: string;
  assembly: Assembly;
  setAside: number[];
  /** What could still be set aside. */
  unanswered: number[];
  compacted: boolean;
}

/**
 * Gets Claude's response to the transcript. A request that the API objects to is never repeated; if something
 * from the past may be the cause, it is tried without that, so that no content blocks a conversation for good.
 */
export async function ask(step: Step, onText?: (text: string) => void): Promise<Answer> {
  const { agent, definition, turnId, tries } = step;
  const ofThisTurn = step.window.entries.filter((entry) => entry.turnId === turnId);
  const hasMessage = ofThisTurn.some((entry) => entry.role === 'user' && entry.kind === 'message');
  const hasCalledTools = ofThisTurn.some((entry) => isResponse(entry) && entry.reply.kept === 'calls');
  let container = step.window.entries.filter(isResponse).findLast((entry) => entry.container)?.container;
  let settingAside = Boolean(tries.setAside);
  let compacted = (step.recovery === 'compact' || isNearlyFull(step)) && (await compact(step));
  const tried = new Set<Objection>();

  for (;;) {
    const whole = assemble(step.window);
    const unanswered = hasMessage ? whole.unanswered(turnId) : [];
    const setAside = settingAside ? unanswered : [];
    const assembly = settingAside ? assemble(step.window, setAside) : whole;
    const request = buildRequest(agent, definition, assembly.messages, { tries, hasCalledTools, container });
    try {
      const message = await stream(step, request, onText);
      const left = settingAside ? [] : unanswered;
      return { message, model: request.model, assembly, setAside, unanswered: left, compacted };
    } catch (error) {
      const objection = objectionIn(error);
      if (!objection) throw error;
      const isNew = !tried.has(objection);
      tried.add(objection);
      if (objection === 'tooLong' && (await compact(step))) compacted = true;
      else if (objection === 'container' && container) container = undefined;
      else if (objection === 'thinking' && isNew) await dropThinking(step);
      else if (!settingAside && unanswered.length > 0) settingAside = true;
      else throw error;
    }
  }
}
