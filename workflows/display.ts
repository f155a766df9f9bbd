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
  private retired = false;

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

  /** A condition is evaluated whenever anything has happened. This one is never met. */
  work(): Promise<never> {
    return condition(() => (this.show(), false)) as Promise<never>;
  }

  show(): void {
    const status = this.status();
    const { state, pending, ignored } = status;
    const digest = JSON.stringify([state, pending.map(({ id }) => id), ignored.at(-1), this.recap]);
    if (digest !== this.shown) setCurrentDetails(details(status, this.recap));
    this.shown = digest;
    this.list(this.retired ? undefined : state);
  }

  /** A run that has continued as new is listed under no status, or a filter would find the conversation twice. */
  retire(): void {
    this.retired = true;
    this.show();
  }

  private list(state: WorkflowStatus['state'] | undefined): void {
    const key = { name: STATUS_ATTRIBUTE, type: 'KEYWORD' } as const;
    if (!this.settings.searchable || workflowInfo().typedSearchAttributes.get(key) === state) return;
    upsertSearchAttributes([
      { key: { ...key, name: AGENT_ATTRIBUTE }, value: this.status().agent },
      { key, value: state ?? null },
    ]);
  }
}
