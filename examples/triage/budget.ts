// Perdure checks a cost limit before each call, so one call can pass it. For a hard ceiling, each pass here is a
// single call of bounded size, and is made only if the most that it can cost still fits.

export interface Pass {
  agent: string;
  model: string;
  maxTokens: number;
  /** Dollars per million tokens. The worker is given the same, so that the two cannot drift apart. */
  price: { input: number; output: number };
}

export const QUICK: Pass = {
  agent: 'triage',
  model: 'claude-haiku-5-5',
  maxTokens: 1000,
  price: { input: 0.1, output: 0.5 },
};

export const CAREFUL: Pass = {
  agent: 'triage-careful',
  model: 'claude-sonnet-5-6',
  maxTokens: 2000,
  price: { input: 2, output: 10 },
};

export const DEFAULT_CEILING_USD = 0.03;

/** For the system prompt, the output schema and the API's own framing, with room to spare. */
const FIXED_TOKENS = 1500;

/** A token is at least a byte. */
export const mostCostUsd = ({ maxTokens, price }: Pass, text: string): number =>
  ((FIXED_TOKENS + new TextEncoder().encode(text).length) * price.input + maxTokens * price.output) / 1e6;
