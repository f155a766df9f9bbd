import type { Change, TurnResult } from 'perdure/client';

/** What each party saw for itself. A tag names one message, and every call that it leads to. */
export interface Accounts {
  /** By the users: each message, and the result that they got. */
  sent: Map<string, TurnResult | undefined>;
  /** By the stand-in: the messages that reached it, and the requests that it rejected. */
  heard: Set<string>;
  rejections: string[];
  /** By the operator: the calls that they approved, as `tool tag`. */
  approved: Set<string>;
  /** By the tools. */
  writes: { name: string; tag: string; idempotencyKey: string }[];
  /** By Perdure. */
  changes: Change[];
}

export function audit({
  sent,
  heard,
  rejections,
  approved,
  writes,
  changes,
}: Accounts): Record<string, string[]> {
  const keysOf = new Map<string, string[]>();
  for (const { name, tag, idempotencyKey } of writes) {
    keysOf.set(`${name} ${tag}`, [...(keysOf.get(`${name} ${tag}`) ?? []), idempotencyKey]);
  }
  const callOf = ({ tool, input }: Change) => `${tool} ${(input as any).tag}`;
  const asked = new Set(changes.filter(({ history }) => history[0].status === 'pending').map(callOf));
  const calls = [...keysOf.keys()];
  const answered = (result?: TurnResult) => result?.outcome === 'completed' || result?.outcome === 'deferred';

  return {
    'lost messages': [...sent]
      .filter(([tag, result]) => result && !(heard.has(tag) && answered(result)))
      .map(([tag, result]) => `${tag}: ${JSON.stringify(result)}`),
    'repeated writes': calls.filter(
      (call) => (call.startsWith('put') ? new Set(keysOf.get(call)).size : keysOf.get(call)!.length) > 1,
    ),
    'unapproved writes': calls.filter(
      (call) => (call.startsWith('pay') || asked.has(call)) && !approved.has(call),
    ),
    'invalid requests': rejections,
    'stuck conversations': [
      ...[...sent].filter(([, result]) => !result).map(([tag]) => tag),
      ...changes.filter(({ status }) => status === 'pending' || status === 'approved').map(({ id }) => id),
    ],
    'misreported writes': changes
      .filter(
        (change) =>
          change.status !== 'uncertain' && keysOf.has(callOf(change)) !== (change.status === 'applied'),
      )
      .map((change) => `${callOf(change)}: ${change.status}`),
    'approvals that came to nothing': changes
      .filter(({ status }) => status === 'failed')
      .map((change) => `${callOf(change)}: ${change.history.at(-1)!.note}`),
  };
}
