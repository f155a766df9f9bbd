// Made-up tickets, and keyword rules in the part of Claude.
import { lastUserText, type Responder } from 'perdure/testing';
import type { Labels } from './agents';
import { CAREFUL } from './budget';

const CLEAR = [
  'My invoice shows the wrong address.',
  'Export fails with an error, and we cannot work.',
  'The password reset mail never arrives.',
];
const MIXED = 'After the password change I got an error, and then a second invoice.';
const RAMBLING = `${MIXED} ${'Voilà l’histoire: ça a commencé lundi… '.repeat(90)}`;

/** Of every ten, one is for the stronger model, and one would be if it were not too long to afford. */
export const sampleTickets = (count: number): string[] =>
  Array.from({ length: count }, (_, index) => {
    const text = index % 10 === 3 ? MIXED : index % 10 === 7 ? RAMBLING : CLEAR[index % CLEAR.length];
    return `Ticket ${index + 1}: ${text}`;
  });

const TEAMS = { billing: /invoice/, technical: /error/, account: /password/ };

export const scriptedClaude: Responder = (request) => {
  const text = lastUserText(request);
  const teams = (Object.keys(TEAMS) as (keyof typeof TEAMS)[]).filter((team) => TEAMS[team].test(text));
  return JSON.stringify({
    summary: text.slice(0, 60),
    team: teams[0] ?? 'other',
    priority: /cannot work/.test(text) ? 'urgent' : 'normal',
    sure: teams.length === 1 || request.model === CAREFUL.model,
  } satisfies Labels);
};
