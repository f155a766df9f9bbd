import { glimpse, textOf, type Content } from '../protocol/content';
import { NotFound, NoServer, WrongStore } from '../protocol/errors';
import { MESSAGE_SIGNAL, type MessageSignal } from '../protocol/wire';
import type { ConversationRecord } from '../store/conversations';
import type { Store } from '../store/store';
import { Feed } from './feed';
import type { Temporal } from './temporal';

/** A thousand at once would all be woken each time that a connection came free. */
export const QUERIES_AT_ONCE = 10;

/** What every handle talks to. */
export class Session {
  readonly feed: Feed;

  constructor(
    readonly store: Store,
    readonly temporal: Temporal,
  ) {
    this.feed = new Feed(store);
  }

  async close(): Promise<void> {
    this.feed.close();
    await this.temporal.close();
    await this.store.close();
  }

  async conversation(id: string): Promise<ConversationRecord> {
    const conversation = await this.store.conversations.get(id);
    if (conversation) return conversation;
    const workflow = await this.temporal.describe(id).catch(() => undefined);
    if (workflow && this.temporal.isOnAnotherStore(workflow)) throw new WrongStore(id, this.store.location);
    throw new NotFound(`There is no conversation "${id}" in ${this.store.location}.`);
  }

  /** Tells the workflow of a turn that is in the store. Telling it twice does no harm. */
  async announce(conversation: ConversationRecord, turnId: string, content?: Content): Promise<void> {
    const shown =
      content === undefined ? '(in the store)' : glimpse(textOf(content).trim() || '(attachments)');
    const signal: MessageSignal = { id: turnId, content: shown, store: this.store.id };
    await this.temporal.signal(conversation, MESSAGE_SIGNAL, signal).catch((error) => {
      if (error instanceof NoServer) {
        error.message += ` The message is stored: to avoid a double, send it again with the id "${turnId}".`;
      }
      throw error;
    });
  }
}
