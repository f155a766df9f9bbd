import type { Change, DecisionRecord, Preview } from '../protocol/change';
import type { Changes } from './changes';
import { decode, encode, type Db } from './schema';

/** Why a decision made at `at` comes too late, if it does. */
export function lateness({ status, decidedBy, history, expiresAt }: Change, at: string): string | undefined {
  const decided = history.find((entry) => entry.status === 'approved' || entry.status === 'rejected');
  if (decided) return `It was already ${decided.status} by ${decidedBy}.`;
  if (status === 'expired' || (expiresAt !== null && at >= expiresAt)) return `It expired at ${expiresAt}.`;
  return status === 'pending' ? undefined : `It is ${status}, not pending.`;
}

/** Every decision on every change, refused ones included. */
export class Decisions {
  constructor(
    private readonly db: Db,
    private readonly changes: Changes,
  ) {}

  async get(changeId: string, id: string): Promise<DecisionRecord | undefined> {
    const row = await this.db
      .selectFrom('decisions')
      .select('data')
      .where((eb) => eb.and({ change_id: changeId, id }))
      .executeTakeFirst();
    return row && decode(row);
  }

  async on(changeId: string): Promise<DecisionRecord[]> {
    const query = this.db.selectFrom('decisions').select('data').where('change_id', '=', changeId);
    return (await query.orderBy('at').execute()).map(decode<DecisionRecord>);
  }

  /** Notes a decision that has been signalled, so that other approvers can see it coming. */
  async announce(decision: Omit<DecisionRecord, 'taken'>): Promise<void> {
    if (!(await this.get(decision.changeId, decision.id))) await this.save({ ...decision, taken: false });
  }

  /**
   * Rules on a decision, once: it counts if it is the first and in time. An edited input comes with its
   * preview, or with the refusal that it earned.
   */
  async take(decision: Omit<DecisionRecord, 'taken'>, editedPreview?: Preview): Promise<DecisionRecord> {
    const known = await this.get(decision.changeId, decision.id);
    if (known?.taken) return known;

    const change = (await this.changes.get(decision.changeId))!;
    const { by, at, reason, input } = decision;
    const refusal = lateness(change, at) ?? decision.refusal;
    if (refusal === undefined) {
      const proposed = { input: change.input, preview: change.preview };
      const edit = editedPreview && { input, preview: editedPreview, proposed };
      const status = decision.decision === 'approve' ? 'approved' : 'rejected';
      await this.changes.move({ ...change, ...edit, decidedBy: by, decidedAt: at }, status, {
        at,
        by,
        note: reason ?? undefined,
      });
    }
    return this.save({ ...decision, refusal, taken: true });
  }

  private async save(decision: DecisionRecord): Promise<DecisionRecord> {
    const data = encode(decision);
    await this.db
      .insertInto('decisions')
      .values({ change_id: decision.changeId, id: decision.id, at: decision.at, data })
      .onConflict((conflict) => conflict.columns(['change_id', 'id']).doUpdateSet({ data }))
      .execute();
    return decision;
  }
}
