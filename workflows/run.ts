import {
  ApplicationFailure,
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  log,
  setHandler,
  upsertMemo,
  workflowInfo,
  type CancellationScope,
} from '@temporalio/workflow';
import type { Decision } from '../protocol/change';
import { byteLength } from '../protocol/content';
import type { Backlog, ConversationRef, Settings } from '../protocol/steps';
import type { TurnResult } from '../protocol/turn';
import * as wire from '../protocol/wire';
import { Activities } from './activities';
import { Desk, type Held } from './desk';
import type { Recap } from './details';
import { Display } from './display';
import { Inbox, type InboxState } from './inbox';
import { Notifier } from './notifier';
import type { Turn } from './turn';

/** Temporal's hint comes too late for a worker that has to replay the run after a crash. */
const MOST_EVENTS = 2000;
const MOST_CARRIED_BYTES = 1_800_000;
const IGNORED_SHOWN = 10;

export interface RunInput extends wire.ConversationInput {
  /** What the run before this one handed over. */
  carried?: {
    settings: Settings;
    idleMs: number;
    inbox: InboxState;
    held: Held[];
    notify: boolean;
    recap: Recap;
    turn?: Turn;
    result?: TurnResult;
  };
}

/** The state of one workflow run, and the signals and the query that reach it. */
export class Run {
  readonly activities: Activities;
  readonly inbox: Inbox;
  readonly desk: Desk;
  readonly notifier: Notifier;
  readonly display: Display;
  turn?: Turn;
  /** With `once`, what the workflow is going to return. */
  result?: TurnResult;
  turnScope?: CancellationScope;
  idleMs: number;

  readonly conversation: ConversationRef;
  private readonly settings: Partial<Settings>;
  private ignored: string[] = [];

  constructor(readonly input: RunInput) {
    const id = checkStart(input);
    const { carried, store = '', message, once } = input;
    this.conversation = { id, store };
    this.settings = { ...carried?.settings };
    this.idleMs = carried?.idleMs ?? 0;
    this.turn = carried?.turn;
    this.result = carried?.result;
    this.activities = new Activities(this.conversation, this.settings, ({ notify, spentUsd }) => {
      if (notify) this.notifier.wake();
      if (spentUsd !== undefined) this.display.recap.spentUsd = spentUsd;
    });
    this.display = new Display(() => this.status(), this.settings, carried?.recap);
    this.notifier = new Notifier(() => this.activities.onChange(once ? '1m' : '24h'), carried?.notify);
    this.desk = new Desk(this.activities, (reason) => this.ignore(reason), carried?.held);
    this.inbox = new Inbox(carried?.inbox);
    if (message != null) this.inbox.add({ content: message });
    this.listen();
  }

  /** A fresh run may follow one that was terminated, so it first puts the store in order. */
  async open(): Promise<void> {
    if (this.input.carried) return;
    const { store, settings, ...backlog } = await this.activities.open(this.input);
    if (!this.conversation.store) upsertMemo({ store });
    this.conversation.store = store;
    Object.assign(this.settings, settings);
    this.catchUp(backlog);
  }

  catchUp({ unanswered, idleMs }: Backlog): void {
    this.inbox.restore(unanswered, this.conversation.store);
    this.idleMs = this.input.once ? 0 : idleMs;
  }

  hasTurnWaiting(): boolean {
    return !this.inbox.isEmpty || this.desk.ready() !== undefined;
  }

  needsAttention(): boolean {
    return this.hasTurnWaiting() || (!this.turn && this.desk.hasEarlyDecision) || this.isDue();
  }

  isSettled(): boolean {
    return this.desk.isEmpty && this.notifier.isIdle;
  }

  /** Safe between any two activities: what the next run repeats of the current step, it finds in the store. */
  async continueAsNewIfDue(): Promise<void> {
    if (!this.isDue()) return;
    await condition(() => this.desk.isIdle);
    if (!this.isDue()) return;
    this.display.retire();
    await continueAsNew(this.handover());
  }

  private isDue(): boolean {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    if (!continueAsNewSuggested && historyLength < MOST_EVENTS) return false;
    // What would not fit in a payload is worked off first.
    return !this.desk.hasEarlyDecision && byteLength(JSON.stringify(this.handover())) < MOST_CARRIED_BYTES;
  }

  private handover(): RunInput {
    const carried = {
      settings: this.settings as Settings,
      idleMs: this.idleMs,
      inbox: this.inbox.snapshot(),
      held: this.desk.snapshot(),
      notify: !this.notifier.isIdle,
      recap: this.display.recap,
      turn: this.turn,
      result: this.result,
    };
    return { agent: this.input.agent, once: this.input.once, store: this.conversation.store, carried };
  }

  private listen(): void {
    const on = (name: string, description: string, handler: (signal: never) => void): void =>
      setHandler(defineSignal<[never]>(name), handler, { description });
    let approvals = 0;

    on(wire.MESSAGE_SIGNAL, 'Say something: { content, id? }', (signal: wire.MessageSignal) => {
      const problem = wire.messageProblem(signal);
      const { store } = this.conversation;
      if (problem) this.ignore(`message: ${problem}`);
      else if (signal.store && store && signal.store !== store)
        this.ignore('message: it is in another store.');
      else this.inbox.add(signal);
    });
    on(wire.APPROVAL_SIGNAL, 'Decide: { changeId, decision, by, reason?, input? }', (signal: Decision) => {
      const problem = wire.decisionProblem(signal);
      approvals++;
      if (problem) this.ignore(`approval: ${problem}`);
      else this.desk.receive(signal, approvals);
    });
    on(wire.INTERRUPT_SIGNAL, 'End the current turn', (signal?: wire.InterruptSignal) => {
      const turnId = signal?.turnId ?? this.turn?.id;
      if (!this.turn || this.turn.id !== turnId) return this.inbox.interrupt(turnId);
      this.turn.interrupted = true;
      this.turnScope?.cancel();
    });
    on(wire.NOTIFY_SIGNAL, 'Internal: a change moved in the store', () => this.notifier.wake());
    setHandler(defineQuery<wire.WorkflowStatus>(wire.STATUS_QUERY), () => this.status(), {
      description: 'The state of the conversation, and its pending changes with their previews',
    });
  }

  private status(): wire.WorkflowStatus {
    const { pending, isBlocking } = this.desk;
    const running = this.turn ? !isBlocking : this.hasTurnWaiting();
    const state = running ? 'running' : pending.length > 0 ? 'waiting' : 'idle';
    return {
      conversationId: this.conversation.id,
      agent: this.input.agent,
      state,
      pending,
      ignored: this.ignored,
    };
  }

  private ignore(reason: string): void {
    // The reason may quote the signal, so the status query has it and the log does not.
    log.warn('Signal ignored', { signal: reason.split(/[ :]/)[0] });
    this.ignored = [...this.ignored.slice(1 - IGNORED_SHOWN), reason];
  }
}

/** Returns the conversation's id. */
function checkStart(input: RunInput | undefined): string {
  const { workflowId } = workflowInfo();
  const id = workflowId.slice(wire.WORKFLOW_ID_PREFIX.length);
  const problem = workflowId.startsWith(wire.WORKFLOW_ID_PREFIX)
    ? (wire.conversationIdProblem(id) ??
      wire.idProblem('"agent"', input?.agent) ??
      (input?.message == null ? undefined : wire.messageProblem({ content: input.message })))
    : `The workflow id must be "${wire.WORKFLOW_ID_PREFIX}<conversation id>".`;
  if (problem) throw ApplicationFailure.nonRetryable(problem, 'invalid_input');
  return id;
}
