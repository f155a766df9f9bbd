import { log } from '@temporalio/activity';
import type { Agent } from '../../agent/agent';
import type { Change } from '../../protocol/change';
import { HOOK_TIMEOUT_MS, type Scoped } from '../../protocol/steps';
import { toChange, type ChangeRecord } from '../../store/changes';
import type { Runtime } from '../runtime';
import { withTimeout } from '../timeout';

const GIVE_UP_AFTER_MS = 24 * 60 * 60_000;

export async function hasNotices(runtime: Runtime, conversationId: string): Promise<boolean> {
  if (![...runtime.agents.values()].some((agent) => agent.onChange)) return false;
  const [first] = await runtime.store.changes.unnotified(conversationId, 1);
  return first !== undefined && (await listenerOf(runtime, conversationId)) !== undefined;
}

/** A subagent with no `onChange` of its own has the nearest one above it. */
async function listenerOf(runtime: Runtime, conversationId: string): Promise<Agent | undefined> {
  const conversation = await runtime.store.conversations.get(conversationId);
  const agent = conversation && runtime.agents.get(conversation.agent);
  const parent = conversation?.lineage?.[0];
  return agent?.onChange ? agent : parent && listenerOf(runtime, parent.id);
}

/** Tells `onChange` what it has not heard. A failure holds up only that change's later notices. */
export async function onChange(runtime: Runtime, { conversation }: Scoped): Promise<void> {
  const changes = await runtime.store.changes.unnotified(conversation.id);
  const failures: unknown[] = [];
  for (const change of changes) await deliver(runtime, change).catch((error) => failures.push(error));
  if (failures.length > 0) throw failures[0];
}

async function deliver(runtime: Runtime, change: ChangeRecord): Promise<void> {
  const { store } = runtime;
  const agent = await listenerOf(runtime, change.conversationId);
  for (let index = change.internal.notified; index < change.history.length; index++) {
    const { status, at } = change.history[index]!;
    if (Date.now() - Date.parse(at) > GIVE_UP_AFTER_MS) {
      log.warn('A notice was not delivered to onChange within a day', { changeId: change.id, status });
    } else {
      const idempotencyKey = `${change.id}-${index}`;
      await withTimeout(HOOK_TIMEOUT_MS, (signal) =>
        agent?.onChange?.(asItWas(change, index), { idempotencyKey, signal }),
      );
    }
    await store.within(change.conversationId, async (tx) => {
      const current = await tx.changes.get(change.id);
      if (current && current.internal.notified <= index)
        await tx.changes.mark(current, { notified: index + 1 });
    });
  }
}

function asItWas(record: ChangeRecord, index: number): Change {
  const history = record.history.slice(0, index + 1);
  const { status } = history[index]!;
  const undecided = { ...record.proposed, proposed: undefined, decidedBy: undefined, decidedAt: undefined };
  return { ...toChange(record), ...(status === 'pending' && undecided), status, history };
}
