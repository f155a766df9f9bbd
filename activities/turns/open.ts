import { activityInfo } from '@temporalio/activity';
import { toRetryPolicy } from '../../agent/validate';
import type { Backlog, Scoped, Settings } from '../../protocol/steps';
import { isSameStart, replaceIfMistaken } from '../../store/begin';
import { conversationIn, permanent, type Runtime } from '../runtime';
import { reportToParent, stopSubagents } from '../tools/subagents';
import { keepOnly } from './answers';
import { backlogOf, finish } from './end-turn';

const MODEL_ATTEMPTS = 15;
const CLOSED = { type: 'workflow_closed', message: 'The workflow was closed in the middle of this turn.' };

/** Starts a fresh run. If the last one was terminated, nothing has cleaned up after it until now. */
export async function open(
  runtime: Runtime,
  { conversation: { id, store }, agent, context }: Scoped & { agent: string; context: unknown },
): Promise<Backlog & { store: string; settings: Settings }> {
  const fields = { id, agent, context, taskQueue: activityInfo().taskQueue };
  const searchable = await runtime.isSearchable();
  const { conversation, ...opened } = await runtime.store.within(fields, async (tx, created) => {
    // A client names the store that it has put the conversation in; any other starter brings it along.
    if (store && created) throw permanent('deleted', `Conversation "${id}" has been deleted.`);
    if (!store && !created) await replaceIfMistaken(tx, fields);
    const conversation = await conversationIn(tx, id);
    if (!store && !isSameStart(conversation, { agent, context: context ?? conversation.context })) {
      throw permanent('conversation_exists', `Conversation "${id}" exists, with another agent or context.`);
    }

    // An attempt that was frozen and wakes up late must not clear up after the run that is now under way.
    const openedAt = activityInfo().scheduledTimestampMs;
    if (openedAt > (conversation.openedAt ?? 0)) {
      await tx.conversations.save({ ...conversation, openedAt });
      await keepOnly(tx, conversation, []);
      for (const turn of await tx.turns.unfinished(id)) {
        if (turn.startedAt) await finish(tx, id, turn, { outcome: 'interrupted', error: CLOSED });
      }
    }

    const retry = runtime.agents.get(conversation.agent)?.retry;
    const modelRetry = { maximumAttempts: MODEL_ATTEMPTS, ...toRetryPolicy(retry ?? {}) };
    const settings = { modelRetry, searchable };
    return { conversation, store: runtime.store.id, settings, ...(await backlogOf(runtime, tx, id)) };
  });
  await stopSubagents(runtime, id);
  await reportToParent(runtime, conversation);
  return opened;
}
