import { isDeepStrictEqual } from 'node:util';
import { Blocked } from '../../agent/errors';
import { NOTES } from '../../protocol/notes';
import type { CallState } from '../../protocol/steps';
import type { ChangeRecord } from '../../store/changes';
import type { Runtime } from '../runtime';
import { isRefusal, type Invocation } from './invocation';
import { standingOf, stateOf, type Call } from './ledger';
import { putToApprover } from './stage';

const MOST_RESTAGINGS = 3;

/** The guard again, and the preview again: what was approved must still be what would happen. */
export async function recheck(
  { store }: Runtime,
  call: Call,
  change: ChangeRecord,
  invocation: Invocation,
  bind: (input: unknown) => Promise<Invocation>,
): Promise<CallState> {
  await invocation.guard();
  const { proposed } = change;
  const preview = await invocation.preview();
  // An edit is previewed when it is made, so only the staged input shows whether the card was out of date by then.
  const holds =
    isDeepStrictEqual(preview.changes, change.preview.changes) &&
    (!proposed || isDeepStrictEqual(await changesOrNone(bind(proposed.input)), proposed.preview.changes));
  if (holds) return { state: 'clear' };
  if (change.internal.staging >= MOST_RESTAGINGS) throw new Blocked(NOTES.keptMoving);

  return store.within(call.conversation.id, async (tx) => {
    const standing = await standingOf(tx, call);
    if (standing.record) throw new Error('Another attempt got to this call first.');
    if (standing.change?.id !== change.id) return stateOf(standing);
    const note = 'The facts moved after it was staged.';
    const replaces = await tx.changes.move(standing.change, 'superseded', { note });
    return putToApprover(tx, call, invocation, { input: change.input, preview, replaces });
  });
}

const changesOrNone = (invocation: Promise<Invocation>): Promise<unknown> =>
  invocation
    .then(async (bound) => (await bound.preview()).changes)
    .catch((error) => {
      if (!isRefusal(error)) throw error;
    });
