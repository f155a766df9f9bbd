import { byteLength, contentProblem, type Content } from '../protocol/content';
import { InvalidInput, messageOf } from '../protocol/errors';
import type { Limits } from '../protocol/turn';

const MAX_MESSAGE_BYTES = 32_000_000;
const MAX_CONTEXT_BYTES = 64_000;
const MAX_PAGE = 10_000;

export const DEFAULT_PAGE = 1000;

export function refuse(problem: string | undefined): void {
  if (problem) throw new InvalidInput(problem);
}

export function checkMessage(content: Content): void {
  refuse(contentProblem(content));
  checkSize('A message', content, MAX_MESSAGE_BYTES);
}

export const checkContext = (context: unknown): void => checkSize('The context', context, MAX_CONTEXT_BYTES);

export function checkLimits(limits: Limits = {}): void {
  for (const [scope, limit] of Object.entries(limits) as [string, object?][]) {
    for (const [name, value] of Object.entries(limit ?? {})) {
      const known = ['turn', 'conversation'].includes(scope) && ['modelCalls', 'costUsd'].includes(name);
      if (!known) refuse(`There is no limit named ${scope}.${name}.`);
      if (value !== undefined && !(Number.isFinite(value) && value > 0)) {
        refuse(`The limit ${scope}.${name} must be a number above 0.`);
      }
    }
  }
}

export function checkPage(limit: number): void {
  if (!Number.isInteger(limit) || limit < 1 || limit > MAX_PAGE) {
    refuse(`"limit" must be a whole number from 1 to ${MAX_PAGE}.`);
  }
}

function checkSize(what: string, value: unknown, most: number): void {
  let json = '';
  try {
    json = JSON.stringify(value) ?? '';
  } catch (error) {
    refuse(`${what} must be JSON. ${messageOf(error)}`);
  }
  if (json.length > most || byteLength(json) > most)
    refuse(`${what} can have at most ${most} bytes of JSON.`);
}
