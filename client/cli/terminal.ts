// Results go to standard output and everything else to standard error.

/** Controls, and the invisible characters that reorder or hide text. */
const UNSAFE = /[^\P{Cc}\n\t]|[\u200b\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff]|[\u{e0000}-\u{e007f}]/gu;

const escaped = (text: string): string =>
  text
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');

/** Text from users, models and tools must not drive the terminal. */
export const plain = (text: string): string => text.replaceAll('\r\n', '\n').replace(UNSAFE, escaped);

/** Nor may it pose as another line of a card or a table. */
export const oneLine = (text: string): string => plain(text).replaceAll('\n', '\\n').replaceAll('\t', '\\t');

export const indented = (text: string, by: string = '  '): string =>
  by + plain(text).replaceAll('\n', `\n${by}`);

/** Still the same JSON: what is escaped here can only occur inside a string. */
export const asJson = (value: unknown, indent?: number): string =>
  plain(JSON.stringify(value ?? null, null, indent));

export const print = (text: string): void => void process.stdout.write(`${text}\n`);
export const say = (text: string): void => void process.stderr.write(`${text}\n`);

export function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map(oneLine));
  const widths = cells[0]!.map((_, column) => Math.max(...cells.map((row) => row[column]!.length)));
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** An id as it would have to be typed in a shell. */
export const quoted = (id: string): string =>
  /^\w[\w.:@-]*$/.test(id) ? id : `'${oneLine(id).replaceAll("'", `'\\''`)}'`;
