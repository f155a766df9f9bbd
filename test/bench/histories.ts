import { Client, Connection } from '@temporalio/client';

export const temporalClient = () =>
  new Client({ connection: Connection.lazy({ address: process.env.TEMPORAL_ADDRESS }) });

export async function withTemporal<T>(work: (client: Client) => Promise<T>) {
  const client = temporalClient();
  return work(client).finally(() => client.connection.close());
}

/** Over all of a workflow's runs, followed back from the last: Temporal's list of them can lag. */
export async function historyBytes(client: Client, workflowId: string, runId?: string): Promise<number> {
  const { historySize, runId: thisRun } = await client.workflow.getHandle(workflowId, runId).describe();
  const { history } = await client.workflowService.getWorkflowExecutionHistory({
    namespace: 'default',
    execution: { workflowId, runId: thisRun },
    maximumPageSize: 1,
  });
  const before = history!.events![0].workflowExecutionStartedEventAttributes!.continuedExecutionRunId;
  return historySize! + (before ? await historyBytes(client, workflowId, before) : 0);
}

/** How often a workflow's tasks and activities failed, timed out or were tried again. */
export async function setbacks(client: Client, workflowId: string) {
  const { events } = await client.workflow.getHandle(workflowId).fetchHistory();
  return events!.filter(
    (event) =>
      event.workflowTaskTimedOutEventAttributes ??
      event.workflowTaskFailedEventAttributes ??
      event.activityTaskTimedOutEventAttributes ??
      event.activityTaskFailedEventAttributes ??
      Number(event.activityTaskStartedEventAttributes?.attempt) > 1,
  ).length;
}
