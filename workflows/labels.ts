// What the rows of the web UI's timeline say.
import { cut, textOf } from '../protocol/content';
import type { PlannedCall } from '../protocol/steps';
import { oneLine } from '../protocol/text';
import type { Turn } from './turn';

/** The web UI cuts a label at 120 characters, and Temporal Cloud refuses one above 400 bytes. */
const MOST_CHARACTERS = 100;
const VALUE_CHARACTERS = 40;

export const label = (text: string): string => cut(oneLine(cut(text, MOST_CHARACTERS)), MOST_CHARACTERS);

export function modelLabel({ message, next: { step, recovery } }: Turn): string {
  if (message !== undefined) return `Claude answers “${cut(textOf(message), 80)}”`;
  return `Claude, step ${step + 1}${recovery ? ` (${recovery})` : ''}`;
}

/** A call's input in a few words. A large one has been cut to a string already. */
export function gist({ input }: PlannedCall): string {
  if (typeof input === 'string') return input;
  return Object.entries(input ?? {})
    .map(([name, value]) => `${name}: ${cut(JSON.stringify(value), VALUE_CHARACTERS)}`)
    .join(', ');
}
