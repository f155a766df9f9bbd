import { condition, setCurrentDetails, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { cut, textOf } from '../protocol/content';
import type { Settings } from '../protocol/steps';
import type { TurnResult } from '../protocol/turn';
import { AGENT_ATTRIBUTE, STATUS_ATTRIBUTE, type WorkflowStatus } from '../protocol/wire';
import { details, type Recap } from './details';
import type { Turn } from './turn';

const CHARACTERS_RECALLED = 300;

/** Keeps the web UI's details and the search attributes in step with the run. */
export class Display {
  private shown = '';

  constructor(
    private readonly status: () => WorkflowStatus,
    private readonly settings: Partial<Settings>,
    readonly recap: Recap = {},
  ) {}

  began({ message }: Turn): void {
    if (message === undefined) return;
    Object.assign(this.recap, { said: cut(textOf(message), CHARACTERS_RECALLED), replied: '' });
  }

  ended({ text, outcome, error }: TurnResult): void {
    Object.assign(this.recap, { replied: cut(text, CHARACTERS_RECALLED), ending: { outcome, error } });
  }

  async work(): Promise<never> {
    for (;;) {
      await condition(() => this.shown !== this.digest());
      this.show();
    }
  }

  show(): void {
    const status = this.status();
    this.shown = this.digest();
    setCurrentDetails(details(status, this.recap));
    this.list(status.state);
  }

  /** A run that has continued as new is listed under no status, or a filter would find the conversation twice. */
  list(state: WorkflowStatus['state'] | null): void {
    const key = { name: STATUS_ATTRIBUTE, type: 'KEYWORD' } as const;
    if (!this.settings.searchable || workflowInfo().typedSearchAttributes.get(key) === state) return;
    upsertSearchAttributes([
      { key: { ...key, name: AGENT_ATTRIBUTE }, value: this.status().agent },
      { key, value: state },
    ]);
  }

  /** Cheap enough to work out after every event. */
  private digest(): string {
    const { state, pending, ignored } = this.status();
    const ids = pending.map(({ id }) => id);
    return JSON.stringify([state, ids, ignored.at(-1), this.recap, this.settings.searchable]);
  }
}
