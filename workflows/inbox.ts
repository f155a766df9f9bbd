import { workflowInfo } from '@temporalio/workflow';
import type { MessageSignal } from '../protocol/wire';
import { newTurn, type Turn } from './turn';

const IDS_REMEMBERED = 200;

export interface InboxState {
  queue: (Pick<Turn, 'id' | 'message' | 'interrupted'> & { stored: boolean })[];
  /** A repeat of an older id costs an activity, which finds the turn finished. */
  recent: string[];
  unnamed: number;
}

/** The messages that wait for their turn. */
export class Inbox {
  constructor(private readonly state: InboxState = { queue: [], recent: [], unnamed: 0 }) {}

  get isEmpty(): boolean {
    return this.state.queue.length === 0;
  }

  add({ id, content, store }: Partial<MessageSignal>): void {
    const { queue, recent } = this.state;
    // Unlike a random id, this one is the same after a reset.
    id ??= `${workflowInfo().firstExecutionRunId}-${++this.state.unnamed}`;
    if (recent.includes(id) || queue.some((queued) => queued.id === id)) return;
    queue.push({ id, message: content, stored: store !== undefined });
  }

  /** Puts stored turns first: they are older than any that the store does not know of. */
  restore(ids: string[], store: string): void {
    const later = this.state.queue.splice(0);
    for (const id of ids) {
      const index = later.findIndex((queued) => queued.id === id);
      if (index >= 0) this.state.queue.push(...later.splice(index, 1));
      else this.add({ id, store });
    }
    this.state.queue.push(...later);
  }

  interrupt(turnId?: string): void {
    const queued = this.state.queue.find(({ id }) => turnId === undefined || id === turnId);
    if (queued) queued.interrupted = true;
  }

  nextTurn(): Turn | undefined {
    const next = this.state.queue.shift();
    if (!next) return undefined;
    this.state.recent = [...this.state.recent.slice(1 - IDS_REMEMBERED), next.id];
    return newTurn({ id: next.id, message: next.message, interrupted: next.interrupted });
  }

  snapshot(): InboxState {
    const queue = this.state.queue.map((queued) =>
      queued.stored ? { ...queued, message: undefined } : queued,
    );
    return { ...this.state, queue };
  }
}
