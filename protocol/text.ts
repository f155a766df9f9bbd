// Text from users, models and tools, made safe to put in front of a person.

/** Controls, and the invisible characters that reorder or hide text. */
const UNSAFE =
  /[^\P{Cc}\n\t]|[\p{Bidi_Control}\u00ad\u200b\u2028\u2029\u2060-\u2064\ufeff]|[\u{e0000}-\u{e007f}]/gu;

const escaped = (text: string): string =>
  text
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');

/** It cannot drive a terminal, or read as something that it is not. */
export const plain = (text: string): string => text.replaceAll('\r\n', '\n').replace(UNSAFE, escaped);

/** Nor can it pose as another line of a card or a table. */
export const oneLine = (text: string): string => plain(text).replaceAll('\n', '\\n').replaceAll('\t', '\\t');

/** Still the same JSON: what is escaped here can only occur inside a string. */
export const asJson = (value: unknown, indent?: number): string =>
  plain(JSON.stringify(value ?? null, null, indent));

export const dollars = (cost: number | null): string =>
  cost === null ? 'cost unknown' : `$${cost.toFixed(4)}`;
