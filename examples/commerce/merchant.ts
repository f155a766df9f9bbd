import { Blocked, defineAgent, defineTool, type Agent, type AgentDefinition, type ToolCall } from 'perdure';
import { z } from 'zod';
import type { Catalogue, Listing } from './catalogue';
import { listingsSeen, searchTool } from './search';

export const GUARDRAILS = { lines: 25, priceMovePercent: 20, promotionPercent: 50, restockUnits: 500 };

const cents = (dollars: number): number => Math.round(dollars * 100);

function insist(holds: boolean, otherwise: string): void {
  if (!holds) throw new Blocked(otherwise);
}

export function merchant(catalogue: Catalogue, onChange?: AgentDefinition['onChange']): Agent {
  /** A change may only name listings that a search has returned in this conversation, each once. */
  async function checkLines(skus: string[], call: ToolCall): Promise<void> {
    insist(skus.length <= GUARDRAILS.lines, `A change can have at most ${GUARDRAILS.lines} lines.`);
    insist(new Set(skus).size === skus.length, 'A change cannot name a listing twice.');
    const seen = listingsSeen(await call.toolResults());
    for (const sku of skus) insist(seen.has(sku), `No search has returned ${sku}. Look it up first.`);
  }

  function listing(sku: string): Listing {
    const found = catalogue.get(sku);
    if (!found) throw new Blocked(`${sku} is no longer in the catalogue.`);
    return found;
  }

  function checkMargin({ name, cost }: Listing, listPrice: number, percentOff: number): void {
    insist(cents(listPrice) * (100 - percentOff) >= cents(cost) * 100, `${name} would sell below cost.`);
  }

  const names = (skus: string[]): string => skus.map((sku) => listing(sku).name).join(', ');

  const setPrices = defineTool({
    name: 'set_prices',
    description: `Change list prices, in dollars, by at most ${GUARDRAILS.priceMovePercent}% either way.`,
    input: z.object({
      lines: z.array(z.object({ sku: z.string(), price: z.number().positive().multipleOf(0.01) })).min(1),
    }),
    effect: 'idempotent-write',
    guard: async ({ lines }, call) => {
      await checkLines(
        lines.map(({ sku }) => sku),
        call,
      );
      for (const { sku, price } of lines) {
        const now = listing(sku);
        const moved = Math.abs(cents(price) - cents(now.listPrice)) * 100;
        insist(
          moved <= cents(now.listPrice) * GUARDRAILS.priceMovePercent,
          `${now.name} can move at most ${GUARDRAILS.priceMovePercent}% from $${now.listPrice}.`,
        );
        checkMargin(now, price, now.percentOff);
      }
    },
    approval: {
      expiresAfter: '24h',
      preview: ({ lines }) => ({
        title: `Reprice ${names(lines.map(({ sku }) => sku))}`,
        changes: lines.map(({ sku, price }) => ({
          target: sku,
          field: 'price',
          from: listing(sku).listPrice,
          to: price,
        })),
      }),
    },
    run: ({ lines }, call) => {
      catalogue.once(call.idempotencyKey, () =>
        lines.forEach(({ sku, price }) => catalogue.setPrice(sku, price)),
      );
      return lines.map(({ sku }) => catalogue.get(sku));
    },
  });

  const restock = defineTool({
    name: 'restock',
    description: `Add up to ${GUARDRAILS.restockUnits} units to a listing's stock.`,
    input: z.object({ sku: z.string(), units: z.int().positive() }),
    effect: 'idempotent-write',
    guard: async ({ sku, units }, call) => {
      await checkLines([sku], call);
      insist(units <= GUARDRAILS.restockUnits, `A restock can add at most ${GUARDRAILS.restockUnits} units.`);
    },
    approval: {
      // The stock on hand is in `details`: in `changes`, every sale would send this back for approval.
      preview: ({ sku, units }) => ({
        title: `Restock ${names([sku])}`,
        details: `${listing(sku).stock} on hand.`,
        changes: [{ target: sku, field: 'units added', from: 0, to: units }],
      }),
    },
    run: ({ sku, units }, call) => {
      catalogue.once(call.idempotencyKey, () => catalogue.restock(sku, units));
      return catalogue.get(sku);
    },
  });

  const startPromotion = defineTool({
    name: 'start_promotion',
    description: `Take up to ${GUARDRAILS.promotionPercent}% off some listings, from now through a last day (UTC).`,
    input: z.object({
      skus: z.array(z.string()).min(1),
      percentOff: z.int().positive(),
      lastDay: z.iso.date(),
    }),
    effect: 'idempotent-write',
    guard: async ({ skus, percentOff, lastDay }, call) => {
      await checkLines(skus, call);
      insist(
        percentOff <= GUARDRAILS.promotionPercent,
        `A promotion can take at most ${GUARDRAILS.promotionPercent}% off.`,
      );
      const today = new Date().toISOString().slice(0, 10);
      insist(lastDay >= today, `${lastDay} has passed. Today is ${today}.`);
      for (const now of skus.map(listing)) checkMargin(now, now.listPrice, percentOff);
    },
    approval: {
      preview: ({ skus, percentOff, lastDay }) => ({
        title: `${percentOff}% off ${names(skus)}`,
        changes: skus.map(listing).flatMap(({ sku, price, listPrice, promotionEnds }) => [
          {
            target: sku,
            field: 'price',
            from: price,
            to: Math.round((cents(listPrice) * (100 - percentOff)) / 100) / 100,
          },
          { target: sku, field: 'promotion ends', from: promotionEnds, to: lastDay },
        ]),
      }),
    },
    run: ({ skus, percentOff, lastDay }, call) => {
      catalogue.once(call.idempotencyKey, () =>
        skus.forEach((sku) => catalogue.promote(sku, percentOff, lastDay)),
      );
      return skus.map((sku) => catalogue.get(sku));
    },
  });

  return defineAgent({
    name: 'merchant',
    model: 'claude-sonnet-5-6',
    system:
      'You help run a coffee equipment shop. Look listings up before you change them. Every change goes to a ' +
      'person for approval, so make it without asking first, and say that it is done only when its result says so.',
    tools: [searchTool(catalogue, { withCost: true }), setPrices, restock, startPromotion],
    limits: { conversation: { costUsd: 5 } },
    onChange,
  });
}
