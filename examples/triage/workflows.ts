import {
  ChildWorkflowFailure,
  continueAsNew,
  isCancellation,
  proxyActivities,
  workflowInfo,
} from '@temporalio/workflow';
import { runAgent } from 'perdure/workflow';
import type { Labels } from './agents';
import { DEFAULT_CEILING_USD } from './budget';
import type { Ticket, TicketActivities } from './tickets';
import { triage, type Ask } from './triage';

export { conversation } from 'perdure/workflow';

export interface Backlog {
  ceilingUsd?: number;
  /** Tickets at once. */
  concurrency?: number;
  /** Tickets in one run, which bounds its history however long the backlog is. A hundred at most. */
  pageSize?: number;
  /** Carried over from earlier runs. */
  done?: number;
}

const { nextTickets, saveResult } = proxyActivities<TicketActivities>({ startToCloseTimeout: '10s' });

/** Triages every ticket that has no result, and returns how many. Give it a fixed id, so that only one runs. */
export async function triageBacklog(backlog: Backlog = {}): Promise<number> {
  const { ceilingUsd = DEFAULT_CEILING_USD, concurrency = 20, pageSize = 100, done = 0 } = backlog;
  const page = await nextTickets(pageSize);
  if (page.length === 0) return done;

  // The lanes share one iterator, so each ticket goes to the first that is free.
  const waiting = page.values();
  const lane = async (): Promise<void> => {
    for (const ticket of waiting)
      await saveResult(ticket.id, await triage(ticket.text, ceilingUsd, about(ticket)));
  };
  await Promise.all(Array.from({ length: Math.max(1, concurrency) }, lane));
  return continueAsNew<typeof triageBacklog>({ ...backlog, done: done + page.length });
}

function about({ id, text }: Ticket): Ask {
  const { taskQueue, runId } = workflowInfo();
  return ({ agent }) =>
    runAgent<Labels>(agent, text, { id: `${agent}-${id}-${runId}`, taskQueue }).catch((error: unknown) => {
      // One conversation that somebody terminates must not take the backlog with it.
      if (!(error instanceof ChildWorkflowFailure) || isCancellation(error)) throw error;
      return { outcome: 'failed', error: { type: error.name, message: error.message }, costUsd: null };
    });
}
