import type { NativeConnection } from '@temporalio/worker';
import { SEARCH_ATTRIBUTES } from '../protocol/wire';

const KEYWORD = 2;
const PATIENCE_MS = 3000;
const RECHECK_MS = 60_000;

/**
 * Registers the search attributes where that is allowed, and returns a way to ask whether the namespace has
 * them: a workflow that sets one which it lacks is stuck. An operator may add or remove them at any time.
 */
export function searchability(connection: NativeConnection, namespace: string): () => Promise<boolean> {
  const succeeds = (call: () => Promise<unknown>): Promise<boolean> =>
    connection.withDeadline(Date.now() + PATIENCE_MS, call).then(
      () => true,
      () => false,
    );
  // Unlike the operator API, a search is open to every worker, on Temporal Cloud too.
  const query = SEARCH_ATTRIBUTES.map((name) => `${name} = "?"`).join(' AND ');
  const exist = (): Promise<boolean> =>
    succeeds(() => connection.workflowService.countWorkflowExecutions({ namespace, query }));
  const searchAttributes = Object.fromEntries(SEARCH_ATTRIBUTES.map((name) => [name, KEYWORD]));
  const register = (): Promise<boolean> =>
    succeeds(() => connection.operatorService.addSearchAttributes({ namespace, searchAttributes }));

  let answer = exist().then(async (found) => found || ((await register()) && exist()));
  let askedAt = Date.now();
  return () => {
    if (Date.now() - askedAt > RECHECK_MS) [answer, askedAt] = [exist(), Date.now()];
    return answer;
  };
}
