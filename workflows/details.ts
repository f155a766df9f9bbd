// The Markdown of the web UI's "Current Details": enough to follow a conversation, and to decide its changes.
import { cut } from '../protocol/content';
import type { ChangeSummary } from '../protocol/steps';
import { asJson, dollars, oneLine } from '../protocol/text';
import type { Ending } from '../protocol/turn';
import { APPROVAL_SIGNAL, type WorkflowStatus } from '../protocol/wire';

/** What the details tell besides the status. It is carried when the run continues as new. */
export interface Recap {
  spentUsd?: number | null;
  said?: string;
  replied?: string;
  ending?: Ending;
}

/** Temporal allows 20 KB, and a character takes up to three bytes. */
const MOST_CHARACTERS = 6500;

const STATES = { idle: 'Idle', running: 'Running', waiting: 'Waiting for approval' };

/** A code span, in which Markdown means nothing. */
const code = (text: string): string => `\`${oneLine(text).replaceAll('`', '\\u0060') || ' '}\``;

export function details({ state, agent, pending, ignored }: WorkflowStatus, recap: Recap): string {
  const { spentUsd = 0, said, replied, ending } = recap;
  const error = ending?.error && `: ${code(cut(ending.error.message, 300))}`;
  const parts = [
    `**${STATES[state]}** · agent ${code(agent)} · ${dollars(spentUsd)} so far`,
    said && `Last message: ${code(said)}`,
    replied && `Reply: ${code(replied)}`,
    ending && `Last turn: ${ending.outcome}${error ?? ''}`,
    ignored.length > 0 && `Last signal ignored: ${code(cut(ignored.at(-1)!, 300))}`,
  ];
  let text = parts.filter(Boolean).join('\n\n');
  for (const [index, change] of pending.entries()) {
    const longer = `${text}\n\n${card(change)}`;
    if (index > 0 && longer.length > MOST_CHARACTERS) {
      return `${text}\n\nThe \`status\` query has ${pending.length - index} more.`;
    }
    text = longer;
  }
  return text;
}

function card(change: ChangeSummary): string {
  const { id, tool, input, preview, expiresAt } = change;
  const facts = [
    ...preview.changes.map(
      ({ target, field, from, to }) =>
        `${code(target)} ${code(field)}: ${code(asJson(from))} → ${code(asJson(to))}`,
    ),
    ...(preview.details ? [code(preview.details)] : []),
    ...(preview.incomplete || typeof input === 'string'
      ? [`**This is not all of it.** See the console, or \`perdure approvals ${id}\`.`]
      : []),
  ];
  return [
    `### Pending: ${code(preview.title)}`,
    ...facts.map((fact) => `- ${fact}`),
    `- Runs ${code(tool)} with ${code(typeof input === 'string' ? input : asJson(input))}`,
    `- ${expiresAt ? `Expires ${expiresAt.slice(0, 16).replace('T', ' ')} UTC` : 'Never expires'}`,
    `\nUnder More Actions, send the signal \`${APPROVAL_SIGNAL}\` with this data. Put your name in \`by\`, and \`"reject"\` to turn it down.\n`,
    '```json',
    asJson({ changeId: id, decision: 'approve', by: 'temporal-ui' }, 2),
    '```',
  ].join('\n');
}
