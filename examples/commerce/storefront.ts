import { defineAgent, pricesFromTools, type Agent, type ReplyReview } from 'perdure';
import type { Catalogue } from './catalogue';
import { listingsSeen, searchTool, type Found } from './search';

const checkPrices = pricesFromTools();

export const storefront = (catalogue: Catalogue): Agent =>
  defineAgent({
    name: 'storefront',
    model: 'claude-haiku-5-5',
    system:
      'You help customers of a coffee equipment shop find products. Look a product up before you say what it ' +
      'costs or whether it is in stock, name it as the catalogue does, and give one product a sentence. ' +
      'You cannot take orders or change anything.',
    tools: [searchTool(catalogue, { withCost: false })],
    checkReply: (reply, review) => checkPrices(reply, review) ?? checkAvailability(reply, review),
    limits: { conversation: { costUsd: 1 } },
  });

const SOLD_OUT =
  /out of stock|sold out|unavailable|(?:not|n't|no longer|none) (?:\w+ ){0,3}(?:in stock|available|left)/i;
const COUNTED = /(\d+)(?: units?)? (?:left|in stock|available)/i;
const IN_STOCK = /in stock|available/i;

function claimIn(clause: string): ((listing: Found) => boolean) | undefined {
  const count = COUNTED.exec(clause)?.[1];
  if (count) return ({ stock }) => stock === Number(count);
  if (SOLD_OUT.test(clause)) return ({ stock }) => stock === 0;
  return IN_STOCK.test(clause) ? ({ stock }) => stock > 0 : undefined;
}

/** Holds each claim about stock against the products that it names or, if it names none, those named last. */
export function checkAvailability(
  reply: string,
  { toolResults }: Pick<ReplyReview, 'toolResults'>,
): string | undefined {
  const seen = [...listingsSeen(toolResults).values()];
  let subjects: Found[] = [];
  for (const clause of reply.split(/[.!?;]\s|\n|, but /)) {
    const named = seen.filter(({ name }) =>
      clause.toLowerCase().includes(name.split(' ').at(-1)!.toLowerCase()),
    );
    if (named.length > 0) subjects = named;
    const holds = claimIn(clause);
    if (holds && !(subjects.length > 0 && subjects.every(holds))) {
      return `No search result bears out "${clause.trim()}". Name the product, and state its stock as a search gave it.`;
    }
  }
  return undefined;
}
