import type { AgentDefinition } from 'perdure';

/** An `onChange` that posts each status of each change. A throw has Perdure try again. */
export const postChangesTo =
  (url: string): AgentDefinition['onChange'] =>
  async (change, { idempotencyKey, signal }) => {
    const response = await fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'idempotency-key': idempotencyKey },
      body: JSON.stringify(change),
      signal,
    });
    if (!response.ok) throw new Error(`The webhook answered ${response.status}.`);
  };
