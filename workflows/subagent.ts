import { CancellationScope, condition, executeChild, sleep } from '@temporalio/workflow';
import type { CallState } from '../protocol/steps';
import { WORKFLOW_ID_PREFIX, WORKFLOW_TYPE, type ConversationInput } from '../protocol/wire';
import { label } from './labels';
import type { Run } from './run';

const LONGEST_PAUSE_MS = 15_000;

/**
 * Runs a subagent as a child workflow, and has `check` read its result from the store. The child outlives this
 * run, which may continue as new, or move on while the child waits for a person.
 */
export async function awaitSubagent(
  run: Run,
  { conversationId, agent }: { conversationId: string; agent: string },
  check: (hurried: boolean) => Promise<CallState>,
): Promise<CallState> {
  const { store } = run.conversation;
  const input: ConversationInput = { agent, store, once: true };
  const options = {
    workflowId: WORKFLOW_ID_PREFIX + conversationId,
    args: [input],
    memo: { store },
    staticSummary: label(`Subagent ${agent}`),
    parentClosePolicy: 'ABANDON' as const,
  };
  let running = false;

  for (let pauseMs = 250; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    if (!running) {
      running = true;
      // However it ends, the store says what became of it. It does not start if an earlier run has started it.
      const ended = (): boolean => (running = false);
      void CancellationScope.nonCancellable(() => executeChild(WORKFLOW_TYPE, options)).then(ended, ended);
    }
    await condition(() => !running || run.needsAttention());
    await run.continueAsNewIfDue();
    const now = await check(run.hasTurnWaiting());
    if (now.state !== 'delegated') return now;
    await (running ? condition(() => !running, pauseMs) : sleep(pauseMs));
  }
}
