/** All that the assistant knows of Larkspur, a made-up insurer, with the page that says more. */
export const FACTS = {
  plans: {
    text: 'Basic covers liability only. Standard adds collision and theft. Plus adds a courtesy car for up to 21 days.',
    page: 'larkspur.example/plans',
  },
  electric: {
    text: 'Electric cars can have any plan. Standard and Plus cover the battery, the cable and a home charger.',
    page: 'larkspur.example/electric',
  },
  roadside: {
    text: 'Roadside help comes with Plus and is an extra on the others. It tows up to 50 miles.',
    page: 'larkspur.example/roadside',
  },
  claims: {
    text: 'The claims line is 555-0142, at any hour. Have your policy number and photos of the damage ready.',
    page: 'larkspur.example/claims',
  },
  cancelling: {
    text: 'A policy can be cancelled at any time with no fee, and is refunded in full within the first 14 days.',
    page: 'larkspur.example/cancel',
  },
  hours: {
    text: 'The support team works Monday to Saturday, 8am to 6pm Eastern.',
    page: 'larkspur.example/contact',
  },
};

export const FACT_SHEET = Object.values(FACTS)
  .map(({ text, page }) => `- ${text} (${page})`)
  .join('\n');
