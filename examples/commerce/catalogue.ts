import Database from 'better-sqlite3';

export interface Listing {
  sku: string;
  name: string;
  listPrice: number;
  /** After any promotion. */
  price: number;
  percentOff: number;
  promotionEnds: string | null;
  cost: number;
  stock: number;
}

const SEED: [sku: string, name: string, priceCents: number, costCents: number, stock: number][] = [
  ['KET-1', 'Gooseneck kettle', 4000, 2200, 12],
  ['GRI-1', 'Burr grinder', 8900, 5400, 4],
  ['SCA-1', 'Brewing scale', 2450, 1100, 0],
  ['MUG-1', 'Stoneware mug', 1400, 450, 60],
  ['FIL-1', 'Paper filters', 650, 580, 240],
];

const LISTINGS = `
  select sku, name, price_cents / 100.0 as listPrice, cost_cents / 100.0 as cost, stock,
         round(price_cents * (100 - coalesce(percent, 0)) / 100.0) / 100 as price,
         coalesce(percent, 0) as percentOff, ends as promotionEnds
  from products left join (select * from promotions where ends >= date('now')) using (sku)`;

/** The shop's own database. Perdure knows nothing of it. */
export class Catalogue {
  private readonly db: Database.Database;

  constructor(file: string) {
    this.db = new Database(file);
    this.db.exec(`
      create table if not exists products (
        sku text primary key, name text not null,
        price_cents integer not null, cost_cents integer not null, stock integer not null);
      create table if not exists promotions (sku text primary key, percent integer not null, ends text not null);
      create table if not exists writes (key text primary key)`);
    const add = this.db.prepare('insert or ignore into products values (?, ?, ?, ?, ?)');
    for (const product of SEED) add.run(...product);
  }

  /** Finds listings whose name or SKU holds any word of the query; all of them if it is empty. */
  search(query: string): Listing[] {
    const words = query
      .toLowerCase()
      .split(/\s+/)
      .filter(Boolean)
      .map((word) => word.replace(/(?<=...)s$/, ''));
    const matches = `json_array_length(:words) = 0 or exists (
      select 1 from json_each(:words) where instr(lower(name || ' ' || sku), value))`;
    return this.db
      .prepare<object, Listing>(`${LISTINGS} where ${matches} order by name limit 25`)
      .all({ words: JSON.stringify(words) });
  }

  get(sku: string): Listing | undefined {
    return this.db.prepare<[string], Listing>(`${LISTINGS} where sku = ?`).get(sku);
  }

  setPrice(sku: string, price: number): void {
    this.db.prepare('update products set price_cents = ? where sku = ?').run(Math.round(price * 100), sku);
  }

  restock(sku: string, units: number): void {
    this.db.prepare('update products set stock = stock + ? where sku = ?').run(units, sku);
  }

  promote(sku: string, percent: number, ends: string): void {
    this.db.prepare('insert or replace into promotions values (?, ?, ?)').run(sku, percent, ends);
  }

  /** The key is saved in the same transaction as the write, which is what makes a retry harmless. */
  once(key: string, write: () => void): void {
    this.db.transaction(() => {
      if (this.db.prepare('insert or ignore into writes values (?)').run(key).changes === 1) write();
    })();
  }

  close(): void {
    this.db.close();
  }
}
