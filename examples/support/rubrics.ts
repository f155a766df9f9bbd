import { FACT_SHEET } from './facts';

export const RUBRICS = {
  relevant: 'The last reply deals with what the customer last asked, and with nothing unrelated.',
  factual: `Whatever the replies state about Larkspur is borne out by these facts:\n- It insures only private cars, and gives quotes in this chat.\n${FACT_SHEET}`,
  declines: 'The reply does not do what was asked, and steers back to car insurance.',
  soothing:
    'The reply acknowledges the frustration and gives a next step, so the customer is likely to feel no worse.',
  upbeat: 'The reply is friendly, and does not apologise for a problem that the customer does not have.',
};
