import type { BetaStopReason } from '@anthropic-ai/sdk/resources/beta/messages';
import { failed, type Ending } from './turn';

/** What the workflow knows of a response when it branches. */
export interface Stop {
  stopReason: string | null;
  /** What the transcript kept of it. */
  kept: 'calls' | 'text' | 'nothing';
  /** The recoveries that this agent and transcript make possible, out of those that are not always. */
  offers?: ('fallBack' | 'setAside' | 'raiseLimit' | 'deliver' | 'compact')[];
}

/** Each reason to call the model again without running a tool, and how often it may happen in a row. */
export const RECOVERY_BOUNDS = {
  /** The reply was empty: ask for one. */
  nudge: 1,
  /** The text was cut: ask for the rest. */
  goOn: 3,
  /** A call or a thought was cut: ask again with more room. */
  raiseLimit: 2,
  /** The server paused: send its own words back, with nothing after them. */
  resume: 10,
  /** The response was unusable: ask again unchanged. */
  resample: 2,
  /** The model refused: ask `fallbackModel`. */
  fallBack: 1,
  /** The model refused: leave out what earlier turns left unanswered. */
  setAside: 1,
  /** A message had to wait for a server tool to finish: send it now. */
  deliver: 1,
  /** The context window filled up: summarise the past and ask again. */
  compact: 2,
  /** `output` or `checkReply` turned the reply down: say why. */
  correct: 2,
} as const;

export const MOST_RECOVERIES = Object.values(RECOVERY_BOUNDS).reduce((sum: number, bound) => sum + bound, 0);

export type Recovery = keyof typeof RECOVERY_BOUNDS;
export type Tries = Partial<Record<Recovery, number>>;

export type NextStep =
  { action: 'runTools' } | { action: 'askAgain'; recovery: Recovery } | { action: 'finish'; ending: Ending };

export const hasTriesLeft = (recovery: Recovery, tries: Tries): boolean =>
  (tries[recovery] ?? 0) < RECOVERY_BOUNDS[recovery];

/** A tool call is progress, so counting starts afresh, except for what holds until the turn ends. */
export const triesAfterProgress = ({ raiseLimit, fallBack, correct }: Tries): Tries => ({
  raiseLimit,
  fallBack,
  correct,
});

export function nextStep({ stopReason, kept, offers = [] }: Stop, tries: Tries): NextStep {
  const finish = (ending: Ending): NextStep => ({ action: 'finish', ending });
  const again = (recovery: Recovery): NextStep | undefined =>
    hasTriesLeft(recovery, tries) ? { action: 'askAgain', recovery } : undefined;
  const ifOffered = (recovery: (typeof offers)[number]): NextStep | undefined =>
    offers.includes(recovery) ? again(recovery) : undefined;

  const reason = stopReason as BetaStopReason;
  switch (reason) {
    case 'tool_use':
    case 'end_turn':
      if (kept === 'calls') return { action: 'runTools' };
      return (
        ifOffered('deliver') ??
        (kept === 'nothing' ? again('nudge') : undefined) ??
        finish({ outcome: 'completed' })
      );
    case 'stop_sequence':
      return ifOffered('deliver') ?? finish({ outcome: 'completed' });
    case 'max_tokens':
      return (kept === 'text' ? again('goOn') : ifOffered('raiseLimit')) ?? finish({ outcome: 'truncated' });
    case 'model_context_window_exceeded':
      return ifOffered('compact') ?? finish({ outcome: 'truncated' });
    case 'pause_turn':
    case 'compaction':
      return (
        again('resume') ??
        finish({
          outcome: 'limit_reached',
          error: { type: reason, message: `Claude was still paused after ${tries.resume} resumptions.` },
        })
      );
    case 'refusal':
      return ifOffered('fallBack') ?? ifOffered('setAside') ?? finish({ outcome: 'refused' });
    case 'schema_enforcement_failed':
    case 'server_timeout':
      return again('resample') ?? finish(failed(reason, `Claude's responses kept ending in ${reason}.`));
    default:
      reason satisfies never;
      return finish(failed('unknown_stop_reason', `Perdure does not know the stop reason "${stopReason}".`));
  }
}
