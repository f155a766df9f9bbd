import { activityInfo } from '@temporalio/activity';
import { toRetryPolicy } from '../../agent/validate';
import type { Backlog, Scoped, Settings } from '../../protocol/steps';
import { conversationIn, type Runtime } from '../runtime';
import { keepOnly } from './answers';
import { backlogOf, finish } from './end-turn';

const MODEL_ATTEMPTS = 15;

/** Starts a fresh run. If the last one was terminated, nothing has cleaned up after it until now. */
export function open(
  runtime: Runtime,
  { conversation: { id }, agent, context }: Scoped & { agent: string; context: unknown },
): Promise<Backlog & { store: string; settings: Settings }> {
  return runtime.store.within({ id, agent, context, taskQueue: activityInfo().taskQueue }, async (tx) => {
    const conversation = await conversationIn(tx, id);

    const error = { type: 'workflow_closed', message: 'The workflow was closed in the middle of this turn.' };
    await keepOnly(tx, conversation, []);
    for (const turn of await tx.turns.unfinished(id)) {
      if (turn.startedAt) await finish(tx, id, turn, { outcome: 'interrupted', error });
    }

    const retry = runtime.agents.get(conversation.agent)?.retry;
    const settings = { modelRetry: { maximumAttempts: MODEL_ATTEMPTS, ...toRetryPolicy(retry ?? {}) } };
    return { store: runtime.store.id, settings, ...(await backlogOf(runtime, tx, id)) };
  });
}
