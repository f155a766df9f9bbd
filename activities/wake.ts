import { Context } from '@temporalio/activity';
import { wakeUp, WORKFLOW_TYPE } from '../protocol/wire';
import type { ConversationRecord } from '../store/conversations';
import type { Runtime } from './runtime';

const PATIENCE_MS = 20_000;

/** Signals a conversation's workflow, starting one if need be. It works even if this activity has been cancelled. */
export async function wake(
  { store }: Runtime,
  conversation: ConversationRecord,
  signal: string,
  payload: object = {},
): Promise<void> {
  const { client } = Context.current();
  await client.withAbortSignal(AbortSignal.timeout(PATIENCE_MS), () =>
    client.workflow.signalWithStart(WORKFLOW_TYPE, wakeUp(conversation, store.id, signal, payload)),
  );
}
