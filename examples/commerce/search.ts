import { defineTool, type Tool, type ToolResult } from 'perdure';
import { z } from 'zod';
import type { Catalogue, Listing } from './catalogue';

export type Found = Omit<Listing, 'cost'>;

/** What the shop pays is for the merchant's eyes only. */
export const searchTool = (catalogue: Catalogue, { withCost }: { withCost: boolean }): Tool =>
  defineTool({
    name: 'search_catalogue',
    description: 'Find listings by name or SKU, with their current price in dollars and units in stock.',
    input: z.object({
      query: z.string().max(200).describe('A few words. Leave it empty to list everything.'),
    }),
    effect: 'read',
    run: ({ query }) =>
      catalogue.search(query).map(({ cost, ...rest }) => (withCost ? { ...rest, cost } : rest)),
  });

/** The latest that a search has said of each listing, by SKU. */
export const listingsSeen = (results: ToolResult[]): Map<string, Found> =>
  new Map(
    results
      .filter(({ tool, isError }) => tool === 'search_catalogue' && !isError)
      .flatMap(({ text }) => JSON.parse(text) as Found[])
      .map((listing) => [listing.sku, listing]),
  );
