import type { LiveEvent } from '../protocol/events';

/** The text that the current step has streamed so far. */
export interface Draft {
  turnId: string;
  step: number;
  attempt: number;
  text: string;
}

/** Returns the same draft if the event does not bear on it. */
export function withEvent(draft: Draft | undefined, event: LiveEvent): Draft | undefined {
  if (event.type !== 'text' && event.type !== 'reset') return draft;
  const { turnId, step, attempt } = event;
  const sameStep = draft?.turnId === turnId && draft.step === step;
  // An attempt that has been given up on may still be writing.
  if (sameStep && attempt < draft.attempt) return draft;
  const before = sameStep && attempt === draft.attempt ? draft.text : '';
  return { turnId, step, attempt, text: event.type === 'text' ? before + event.text : '' };
}
