import { callTool, lastToolResults, lastUserText, type Responder } from 'perdure/testing';
import type { Found } from './search';

const PRODUCTS = /kettle|grinder|scale|mug|filter/i;

/** What the stand-in says in the demo. It knows two requests: a product's price, and a percentage off it. */
export const scriptedClaude: Responder = (request) => {
  const asked =
    request.messages.map((message) => lastUserText({ ...request, messages: [message] })).findLast(Boolean) ??
    '';
  const [result] = lastToolResults(request);
  const product = PRODUCTS.exec(asked)?.[0];
  if (asked.startsWith('[Perdure]')) return 'I have been told what became of the change.';
  if (!product) return 'I am a scripted stand-in. Ask what the kettle costs, or to take 10% off the mug.';
  if (lastUserText(request)) return callTool('search_catalogue', { query: product });
  if (!result || result.isError) return `I changed nothing. ${result?.text.replace('[Perdure] ', '')}`;

  const { sku, name, listPrice, price, stock } = (
    JSON.parse(result.text.slice(result.text.indexOf('[{'))) as Found[]
  )[0]!;
  const percent = /(\d+)% off/.exec(asked)?.[1];
  const canReprice = request.tools?.some((tool) => 'name' in tool && tool.name === 'set_prices');
  if (!percent || !canReprice) return `The ${name} costs $${price.toFixed(2)}, with ${stock} in stock.`;
  if (JSON.stringify(request.messages.at(-2)).includes('set_prices'))
    return `Done: the ${name} now costs $${price.toFixed(2)}.`;
  return callTool('set_prices', {
    lines: [{ sku, price: Math.round(listPrice * (100 - Number(percent))) / 100 }],
  });
};
