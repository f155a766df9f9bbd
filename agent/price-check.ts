import { isObject } from '../protocol/is-object';
import type { ReplyReview } from './agent';

const NUMBER = String.raw`\d{1,3}(?:[,.\u00a0\u202f']\d{3}){1,5}(?:[.,]\d{1,2})?(?!\d)|\d{1,18}(?:[.,]\d{1,6})?|\.\d{1,6}`;
const CURRENCY = String.raw`\p{Sc}|(?<![a-z])(?:USD|EUR|GBP|JPY|CAD|AUD|NZD|CHF|CNY|INR|SEK|NOK|DKK|PLN|BRL|MXN)(?![a-z])`;
const UNIT = String.raw`(?:${CURRENCY})(?!\d)|(?:dollars?|euros?|cents?|pence|yen|bucks)\b`;
const GAP = String.raw`[*_ \u00a0\u202f]{0,5}`;
const PRICE = new RegExp(
  String.raw`(?:${CURRENCY})${GAP}(${NUMBER})(k\b)?(?:[-–](${NUMBER})(?![\w%-]))?|(?<![\d.,])(${NUMBER})${GAP}(${UNIT})`,
  'giu',
);
const LABELLED = new RegExp(String.raw`(?<![a-z_])([a-z_]{1,40})"?(?: is |\s?[:=]\s?| )"?(${NUMBER})`, 'gi');
const MONEY_FIELD = /price|cost|total|amount|fee|balance|refund|premium|charge|tax|saving|cents|usd|eur|gbp/i;
const COUNT_FIELD =
  /(?:^|[._]|(?<=[a-z])(?=[A-Z]))(?:[Ii]ds?|[Ss]ku|[Cc]ount|[Qq]uantity|[Ss]tock|[Pp]ercent)$/;

/**
 * A `checkReply` that objects to any price in the reply that no tool has returned. A result states a price
 * with a currency, as a bare number, or in a field whose name or path matches `fields`.
 */
export function pricesFromTools({ fields = MONEY_FIELD }: { fields?: RegExp } = {}): (
  reply: string,
  review: Pick<ReplyReview, 'toolResults'>,
) => string | undefined {
  function amountsIn(value: unknown, path: string): number[] {
    const isMoney = path === '' || (path.search(fields) >= 0 && !COUNT_FIELD.test(path));
    if (isObject(value)) {
      return Object.entries(value).flatMap(([key, inner]) => amountsIn(inner, `${path}.${key}`));
    }
    if (typeof value === 'number' || /^-?\d+(\.\d+)?$/.test(String(value))) {
      return isMoney ? [Math.abs(Number(value)) / (/cents$/i.test(path) ? 100 : 1)] : [];
    }
    const text = String(value);
    return [
      ...pricesIn(text).map(({ amount }) => amount),
      ...[...text.matchAll(LABELLED)].flatMap(([, label, digits]) => amountsIn(toNumber(digits!), label!)),
    ];
  }

  return (reply, { toolResults }) => {
    const stated = pricesIn(reply);
    if (stated.length === 0) return undefined;
    const known = new Set(
      toolResults
        .filter(({ isError }) => !isError)
        .flatMap(({ text }) => amountsIn(parseIfJson(text), ''))
        .map(toCents),
    );
    const invented = stated.filter(({ amount }) => !known.has(toCents(amount))).map(({ written }) => written);
    if (invented.length === 0) return undefined;
    return `No tool returned ${[...new Set(invented)].join(', ')}. State only prices that a tool returned.`;
  };
}

function pricesIn(text: string): { written: string; amount: number }[] {
  return [...text.matchAll(PRICE)].flatMap(([written, first, thousands, rangeEnd, beforeUnit, unit = '']) => {
    const scale = thousands ? 1000 : /^(cent|pence|¢)/i.test(unit) ? 0.01 : 1;
    return [first, rangeEnd, beforeUnit]
      .filter((digits) => digits !== undefined)
      .map((digits) => ({ written, amount: toNumber(digits) * scale }));
  });
}

/** A separator before exactly three digits groups thousands; any other starts the fraction. */
const toNumber = (digits: string): number =>
  Number(digits.replace(/(?<!^0?)\D(?=\d{3}(?!\d))/g, '').replace(',', '.'));

const toCents = (amount: number): number => Math.round(amount * 100);

function parseIfJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
