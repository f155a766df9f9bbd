import type { Progress } from '../protocol/events';
import type { TurnEvent } from '../store/events';
import type { Store } from '../store/store';

const BATCH_MS = 20;
const KEPT_MS = 60 * 60_000;
const SWEEP_EVERY_MS = 5 * 60_000;

/** Gathers the events of all of a worker's conversations into one write every few milliseconds. */
export class LiveEvents {
  private waiting = new Map<string, TurnEvent[]>();
  private flushing?: Promise<void>;
  private writing: Promise<void> = Promise.resolve();
  private sweptAt = 0;

  constructor(private readonly store: Store) {}

  publish(conversationId: string, turnId: string, event: Progress): void {
    const events = this.waiting.get(conversationId) ?? [];
    this.waiting.set(conversationId, events);
    const last = events.at(-1);
    const continues = last?.turnId === turnId && last.event.type === 'text' && event.type === 'text';
    if (
      continues &&
      'text' in last.event &&
      last.event.step === event.step &&
      last.event.attempt === event.attempt
    ) {
      last.event.text += event.text;
    } else events.push({ conversationId, turnId, event });
    this.flushing ??= this.flushSoon();
  }

  /** Hands over a conversation's unwritten events, to go in a transaction that is about to happen anyway. */
  async take(conversationId: string): Promise<TurnEvent[]> {
    const events = this.waiting.get(conversationId) ?? [];
    this.waiting.delete(conversationId);
    await this.writing;
    return events;
  }

  async close(): Promise<void> {
    while (this.flushing) await this.flushing;
  }

  private async flushSoon(): Promise<void> {
    await new Promise((resolve) => setTimeout(resolve, BATCH_MS));
    const batch = [...this.waiting.values()];
    this.waiting = new Map();
    // No outcome depends on an event, so a failed write drops the batch.
    await (this.writing = this.write(batch).catch(() => {}));
    this.flushing = this.waiting.size > 0 ? this.flushSoon() : undefined;
  }

  private async write(batch: TurnEvent[][]): Promise<void> {
    const add = (events: TurnEvent[]): Promise<void> =>
      this.store.provisionally((tx) => tx.events.add(events));
    // One conversation that has just been deleted fails the write for all.
    await add(batch.flat()).catch(() => Promise.allSettled(batch.map(add)));
    if (Date.now() - this.sweptAt < SWEEP_EVERY_MS) return;
    this.sweptAt = Date.now();
    await this.store.events.dropBefore(new Date(Date.now() - KEPT_MS).toISOString());
  }
}
