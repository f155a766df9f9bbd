// perdure dev examples/commerce/agents.ts
import { Catalogue } from './catalogue';
import { merchant } from './merchant';
import { storefront } from './storefront';
import { postChangesTo } from './webhook';

const { SHOP_DATABASE = 'shop.db', SHOP_WEBHOOK } = process.env;
const catalogue = new Catalogue(SHOP_DATABASE);

export default [
  storefront(catalogue),
  merchant(catalogue, SHOP_WEBHOOK ? postChangesTo(SHOP_WEBHOOK) : undefined),
];
