import type { BetaStopDetails } from '@anthropic-ai/sdk/resources/beta/messages';

export const OUTCOMES = [
  'completed',
  'truncated',
  'refused',
  'deferred',
  'interrupted',
  'limit_reached',
  'failed',
] as const;

export type Outcome = (typeof OUTCOMES)[number];

export interface TurnError {
  /** The API's error type, such as `authentication_error`, or one of Perdure's, such as `unknown_agent`. */
  type: string;
  message: string;
}

export interface Ending {
  outcome: Outcome;
  error?: TurnError;
}

export const failed = (type: string, message: string): Ending => ({
  outcome: 'failed',
  error: { type, message },
});

export interface Limit {
  modelCalls?: number;
  costUsd?: number;
}

export interface Limits {
  turn?: Limit;
  conversation?: Limit;
}

/** Totals under the API's own names. */
export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
  web_search_requests: number;
  model_calls: number;
}

export interface Spend {
  usage: Usage;
  /** Null if a model with no known price was called. */
  costUsd: number | null;
}

export interface TurnResult<Output = unknown> extends Ending, Spend {
  conversationId: string;
  turnId: string;
  text: string;
  /** The validated value, for an agent with `output`. */
  output?: Output;
  /** These four describe the turn's last response. */
  stopReason: string | null;
  stopSequence?: string;
  stopDetails?: BetaStopDetails;
  model?: string;
}

export function totalSpend(spends: Spend[]): Spend {
  const sum = (field: keyof Usage): number => spends.reduce((total, { usage }) => total + usage[field], 0);
  return {
    usage: {
      input_tokens: sum('input_tokens'),
      output_tokens: sum('output_tokens'),
      cache_creation_input_tokens: sum('cache_creation_input_tokens'),
      cache_read_input_tokens: sum('cache_read_input_tokens'),
      web_search_requests: sum('web_search_requests'),
      model_calls: sum('model_calls'),
    },
    costUsd: spends.reduce<number | null>(
      (total, { costUsd }) => (total === null || costUsd === null ? null : total + costUsd),
      0,
    ),
  };
}
