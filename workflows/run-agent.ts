import { executeChild, uuid4, type ChildWorkflowOptions } from '@temporalio/workflow';
import type { Content } from '../protocol/content';
import type { TurnResult } from '../protocol/turn';
import {
  DEFAULT_TASK_QUEUE,
  WORKFLOW_ID_PREFIX,
  WORKFLOW_TYPE,
  type ConversationInput,
} from '../protocol/wire';

export interface RunAgentOptions extends Omit<ChildWorkflowOptions, 'workflowId'> {
  /** The conversation's id. An id that has been used before continues that conversation. */
  id?: string;
  context?: unknown;
}

/** From a workflow of your own: has an agent answer one message, as a child workflow. */
export function runAgent<Output = unknown>(
  agent: string,
  message: Content,
  { id = uuid4(), context, ...options }: RunAgentOptions = {},
): Promise<TurnResult<Output>> {
  return executeChild<(input: ConversationInput) => Promise<TurnResult<Output>>>(WORKFLOW_TYPE, {
    taskQueue: DEFAULT_TASK_QUEUE,
    ...options,
    workflowId: WORKFLOW_ID_PREFIX + id,
    args: [{ agent, message, context, once: true }],
  });
}
