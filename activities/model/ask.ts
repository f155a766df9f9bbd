import { isDeepStrictEqual } from 'node:util';
import type { BetaMessage } from '@anthropic-ai/sdk/resources/beta/messages';
import { note, NOTES } from '../../protocol/notes';
import { isResponse, isSummary } from '../../protocol/transcript';
import type { Window } from '../windows';
import { objectionIn } from './api-errors';
import { compact, isNearlyFull } from './compaction';
import { assemble, withoutAttachments, type Assembly } from './messages';
import { buildRequest } from './request';
import { restart, restartEntry, stream, type Restart, type Step } from './step';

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
  const { entries } = step.window;
  const lastMessage = entries.findLastIndex((entry) => entry.role === 'user' && entry.kind === 'message');
  const hasMessage = entries[lastMessage]?.turnId === turnId;
  const hasCalledTools =
    lastMessage < 0 ||
    entries.slice(lastMessage).some((entry) => isResponse(entry) && entry.reply.kept === 'calls');
  let container = entries.filter(isResponse).findLast((entry) => entry.container)?.container;
  let settingAside = Boolean(tries.setAside);
  let compacted = (step.recovery === 'compact' || isNearlyFull(step)) && (await compact(step));
  let droppedThinking = false;
  let cutback: Restart | undefined;
  const cutbacks = cutbacksFor(step);

  for (;;) {
    const whole = assemble(step.window);
    const unanswered = hasMessage ? whole.unanswered(turnId) : [];
    const setAside = settingAside ? unanswered : [];
    const assembly = settingAside ? assemble(cutback ? after(step, cutback) : step.window, setAside) : whole;
    const request = buildRequest(agent, definition, assembly.messages, { tries, hasCalledTools, container });
    let message: BetaMessage;
    try {
      message = await stream(step, request, onText);
    } catch (error) {
      const objection = objectionIn(error);
      if (!objection) throw error;
      if (objection === 'tooLong' && !settingAside && (await compact(step))) compacted = true;
      else if (objection === 'container' && container) container = undefined;
      else if (objection === 'thinking' && !droppedThinking) {
        droppedThinking = true;
        await restart(step, sameWindow(step));
      } else if (unanswered.length === 0) throw error;
      else if (!settingAside) settingAside = true;
      else if (!(cutback = cutbacks.next().value)) throw error;
      continue;
    }
    // Only what a request has done without is given up.
    if (cutback) await restart(step, cutback);
    return {
      message,
      model: request.model,
      assembly,
      setAside,
      unanswered: settingAside ? [] : unanswered,
      compacted,
    };
  }
}

const sameWindow = ({ window }: Step): Restart => ({
  from: window.start,
  content: window.entries.findLast(isSummary)?.content ?? [],
});

/** For content that the API took once and now rejects, such as a link that has expired: first attachments, then all. */
function* cutbacksFor(step: Step): Generator<Restart, undefined> {
  const { start, entries } = step.window;
  const past = entries.slice(
    0,
    entries.findIndex(({ turnId }) => turnId === step.turnId),
  );
  if (!past.some((entry) => isResponse(entry) && entry.content.length > 0)) return;
  const blocks = past.flatMap(({ content }) => content);
  if (!isDeepStrictEqual(blocks.map(withoutAttachments), blocks))
    yield { ...sameWindow(step), withoutAttachments: true };
  yield { from: start + past.length, content: [note(NOTES.pastSetAside)] };
}

function after(step: Step, cutback: Restart): Window {
  const { start, entries } = step.window;
  return {
    start: cutback.from,
    entries: [...entries.slice(cutback.from - start), restartEntry(step, cutback)],
  };
}
