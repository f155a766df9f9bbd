import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { isOpen } from '../../../protocol/change';
import type { ChangeView } from '../../approvals';
import { call } from './api';
import { Card } from './card';
import { useLoaded, useWindowEvent } from './hooks';
import { Problem } from './parts';

const FOLLOW_MS = 1000;

/** A card that has left the inbox keeps its place, so that no other one slides under the approver's finger. */
export function Inbox({ changes, showMore }: { changes?: ChangeView[]; showMore?(): void }): VNode {
  const seen = useRef(new Map<string, ChangeView>()).current;
  const [, redraw] = useState({});
  // Only as a page arrives: a receipt can be newer than the last one.
  useMemo(() => changes?.forEach((change) => seen.set(change.id, change)), [changes]);
  const waiting = new Set(changes?.map(({ id }) => id));
  const gone = [...seen.values()].filter(({ id }) => !waiting.has(id));
  const learn = (change: ChangeView): void => {
    if (seen.has(change.id)) seen.set(change.id, change);
    redraw({});
  };
  const clear = (): void => {
    for (const { id } of gone) seen.delete(id);
    redraw({});
  };

  useLoaded(async () => {
    const unsettled = gone.filter(({ status }) => isOpen(status) || status === 'uncertain');
    for (const { id } of unsettled) await call<ChangeView>(`/approvals/${id}`).then(learn, () => {});
  }, FOLLOW_MS);
  useWindowEvent('keydown', moveByKey);

  return (
    <main>
      <header>
        <h1>Inbox</h1>
        <p class="keys">
          <kbd>j</kbd> <kbd>k</kbd> move · <kbd>a</kbd> approve · <kbd>e</kbd> edit · <kbd>r</kbd> reject ·{' '}
          <kbd>Enter</kbd> confirms
        </p>
        <button disabled={gone.length === 0} onClick={clear}>
          Clear decided
        </button>
      </header>
      {changes && seen.size === 0 && <p class="empty">Nothing needs a decision.</p>}
      {[...seen.values()].map((change) => (
        <Card key={change.id} change={change} onDecided={learn} />
      ))}
      {showMore && (
        <button class="more" onClick={showMore}>
          Show more
        </button>
      )}
    </main>
  );
}

/** For a link from a notification. */
export function OneChange({ id }: { id: string }): VNode {
  const { value, problem, reload } = useLoaded(
    () => call<ChangeView>(`/approvals/${encodeURIComponent(id)}`),
    FOLLOW_MS,
  );
  return (
    <main>
      <Problem text={problem} />
      {value && <Card change={value} onDecided={reload} />}
    </main>
  );
}

/** No single key decides anything: `a` only moves to the button. */
function moveByKey(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches('input, textarea')) return;
  const cards = [...document.querySelectorAll<HTMLElement>('.card')];
  const at = cards.findIndex((card) => card.contains(target));
  const button = cards[at]?.querySelector<HTMLElement>(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (event.key === 'j' || event.key === 'k') cards[Math.max(0, at + (event.key === 'j' ? 1 : -1))]?.focus();
  else if (button) button[event.key === 'a' ? 'focus' : 'click']();
  else return;
  event.preventDefault();
}
