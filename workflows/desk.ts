import { condition } from '@temporalio/workflow';
import type { Decision } from '../protocol/change';
import { cut } from '../protocol/content';
import type { ChangeSummary, PlannedCall } from '../protocol/steps';
import type { Activities } from './activities';
import { label } from './labels';
import { newTurn, type Turn } from './turn';

const MOST_QUEUED_DECISIONS = 500;

export interface Held {
  change: ChangeSummary;
  call: PlannedCall;
  /** The running turn is `waiting` on it, or it is `deferred`: its decision will start a turn. */
  phase: 'waiting' | 'deferred';
}

const sameCall = (a: PlannedCall, b: PlannedCall): boolean => sameStep(a, b) && a.at[1] === b.at[1];
const sameStep = (a: PlannedCall, b: PlannedCall): boolean => a.at[0] === b.at[0];
/** A change that never expires gets a timer all the same, as that is what shows the wait in the timeline. */
const deadlineOf = ({ expiresAt }: ChangeSummary): number => Date.parse(expiresAt ?? '2200-01-01T00:00:00Z');

/** Holds the staged changes, and puts each decision and each missed deadline on record as it comes. */
export class Desk {
  private readonly decisions: { decision: Decision; signalNumber: number }[] = [];
  /** Decided before the workflow heard that they were staged or, after a reset, never heard of. */
  private readonly early = new Map<string, Held>();
  private readonly seen = new Set<string>();
  private busy = false;

  constructor(
    private readonly activities: Activities,
    private readonly ignore: (reason: string) => void,
    private held: Held[] = [],
  ) {
    for (const { change } of held) this.seen.add(change.id);
  }

  get pending(): ChangeSummary[] {
    return this.held.map(({ change }) => change).filter(({ status }) => status === 'pending');
  }

  get isBlocking(): boolean {
    return this.held.some(({ change, phase }) => phase === 'waiting' && change.status === 'pending');
  }

  get isIdle(): boolean {
    return !this.busy && this.decisions.length === 0;
  }

  get isEmpty(): boolean {
    return this.isIdle && this.held.length === 0;
  }

  get hasEarlyDecision(): boolean {
    return this.early.size > 0;
  }

  receive(decision: Decision, signalNumber: number): void {
    if (this.decisions.length < MOST_QUEUED_DECISIONS) this.decisions.push({ decision, signalNumber });
    else this.ignore(`approval: more than ${MOST_QUEUED_DECISIONS} decisions are queued. Send it again.`);
  }

  async work(): Promise<never> {
    for (;;) {
      const due = this.nextToExpire();
      const stirred = (): boolean => this.decisions.length > 0 || this.nextToExpire() !== due;
      if (!due) await condition(stirred);
      else if (!stirred()) {
        const summary = label(`Waiting for approval of ${due.id}: ${due.preview.title}`);
        await condition(stirred, Math.max(1, deadlineOf(due) - Date.now()), { summary });
      }

      // Decisions go first: one that was sent in time counts even if no worker was up to take it.
      const next = this.decisions.shift();
      this.busy = true;
      if (next) await this.decide(next.decision, next.signalNumber);
      else if (due && !stirred()) due.status = (await this.activities.expire(due.id)).status;
      this.busy = false;
    }
  }

  /** Returns the desk's own copy, whose status it keeps up to date. */
  track(staged: ChangeSummary, call: PlannedCall): ChangeSummary {
    const known = this.changeFor(call);
    if (known?.id === staged.id) return known;
    const change = this.early.get(staged.id)?.change ?? staged;
    this.finish(call);
    this.hold({ change, call, phase: 'waiting' });
    return change;
  }

  changeFor(call: PlannedCall): ChangeSummary | undefined {
    return this.held.find((held) => sameCall(held.call, call))?.change;
  }

  /** A call of unknown outcome takes the rest of its step's changes with it. */
  finish(call: PlannedCall, uncertain: boolean = false): void {
    this.held = this.held.filter((held) => !(uncertain ? sameStep : sameCall)(held.call, call));
    for (const [id, held] of this.early) if (sameCall(held.call, call)) this.early.delete(id);
  }

  /** Defers or lets go of what the turn was waiting on, and returns the ids of all that is deferred. */
  closeTurn(defer: boolean): string[] {
    this.held = this.held.filter(({ phase }) => defer || phase === 'deferred');
    for (const held of this.held) held.phase = 'deferred';
    return this.held.map(({ change }) => change.id);
  }

  /** The first deferred change that is decided and, if it is to run, has no earlier call of its step ahead. */
  ready(): Held | undefined {
    const isBehind = ({ call }: Held): boolean =>
      this.held.some((other) => sameStep(other.call, call) && other.call.at[1] < call.at[1]);
    return this.held.find(
      (held) =>
        held.phase === 'deferred' &&
        held.change.status !== 'pending' &&
        !(held.change.status === 'approved' && isBehind(held)),
    );
  }

  nextTurn(): Turn | undefined {
    // Between turns nothing is being staged, so an early decision is on a change that a reset made us forget.
    for (const held of this.early.values()) this.hold(held);
    const held = this.ready();
    if (!held) return undefined;
    held.phase = 'waiting';
    return newTurn({ id: held.change.id, decided: held.call });
  }

  snapshot(): Held[] {
    return this.held;
  }

  private hold(held: Held): void {
    this.early.delete(held.change.id);
    this.seen.add(held.change.id);
    this.held.push(held);
  }

  private nextToExpire(): ChangeSummary | undefined {
    return this.pending.sort((a, b) => deadlineOf(a) - deadlineOf(b))[0];
  }

  private async decide(decision: Decision, signalNumber: number): Promise<void> {
    const { change, call, refusal } = await this.activities.decide(decision, signalNumber);
    if (refusal) this.ignore(`approval of ${decision.changeId}: ${cut(refusal, 500)}`);
    if (!change) return;
    const held = this.held.find((other) => other.change.id === change.id);
    if (held) Object.assign(held.change, change);
    else if (
      call &&
      !this.seen.has(change.id) &&
      (change.status === 'approved' || change.status === 'rejected')
    ) {
      this.early.set(change.id, { change, call, phase: 'deferred' });
    }
  }
}
