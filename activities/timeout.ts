import { cancellationSignal } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { TIMED_OUT } from '../protocol/steps';

/** Runs an author's code until it ends, times out or is cancelled. It is not waited for past that. */
export async function withTimeout<T>(
  timeoutMs: number,
  work: (signal: AbortSignal) => T,
): Promise<Awaited<T>> {
  const controller = new AbortController();
  const { signal } = controller;
  const cancellation = cancellationSignal();
  const cancel = (): void => controller.abort(cancellation.reason);
  const timer = setTimeout(
    () => controller.abort(ApplicationFailure.retryable(`It timed out after ${timeoutMs} ms.`, TIMED_OUT)),
    timeoutMs,
  );
  cancellation.addEventListener('abort', cancel);
  try {
    cancellation.throwIfAborted();
    const aborted = new Promise<never>((_, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason as Error));
    });
    return await Promise.race([aborted, work(signal)]);
  } finally {
    clearTimeout(timer);
    cancellation.removeEventListener('abort', cancel);
  }
}
