import { decode, encode, type Db } from './schema';

type Files = Map<string, string>;

/** The memory tool's files for one scope. They are few and small, so they are one record. */
export class Memory {
  constructor(
    private readonly db: Db,
    private readonly scope: string,
  ) {}

  async read(): Promise<Files> {
    const row = await this.db
      .selectFrom('memories')
      .select('data')
      .where('scope', '=', this.scope)
      .executeTakeFirst();
    return new Map(row && decode<[string, string][]>(row));
  }

  update<T>(change: (files: Files) => T): Promise<T> {
    const { scope } = this;
    return this.db.transaction().execute(async (tx) => {
      // Writing the row, whether it is new or not, takes its lock.
      const row = await tx
        .insertInto('memories')
        .values({ scope, data: '[]' })
        .onConflict((conflict) => conflict.column('scope').doUpdateSet({ scope }))
        .returning('data')
        .executeTakeFirstOrThrow();
      const files = new Map(decode<[string, string][]>(row));
      const result = change(files);
      await tx
        .updateTable('memories')
        .set({ data: encode([...files]) })
        .where('scope', '=', scope)
        .execute();
      return result;
    });
  }
}
