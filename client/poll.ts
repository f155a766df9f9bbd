import { setTimeout as sleep } from 'node:timers/promises';

/** Returns a pause that grows with the wait: quick answers come quickly, and long waits cost little. */
export function pacer(longestMs: number, shortestMs: number = 4): () => Promise<void> {
  const start = Date.now();
  return () => sleep(Math.min(longestMs, shortestMs + (Date.now() - start) / 25));
}
