import { createInterface } from 'node:readline/promises';
import type { Perdure } from 'perdure/client';

export interface Stage {
  perdure: Perdure;
  /** Whether there is a person to ask. */
  interactive: boolean;
  signal: AbortSignal;
}

/** With --live this is a model's text, which must not drive the terminal. */
const show = (label: string, text: string): void =>
  console.log(
    `${label.padEnd(11)}${text.replaceAll('\n', `\n${' '.repeat(11)}`).replace(/[^\P{Cc}\n]/gu, '\uFFFD')}`,
  );

/** Starts a conversation and narrates its first turn. Says whether that completed. */
export async function play(stage: Stage, agent: string, speaker: string, message: string): Promise<boolean> {
  console.log();
  show(speaker, message);
  const turn = await stage.perdure.start(agent, message, { id: agent });
  for await (const event of turn.events({ signal: stage.signal })) {
    if (event.type === 'tool_call') show('  tool', `${event.tool} ${JSON.stringify(event.input)}`);
    else if (event.type === 'reset') show('  retry', event.reason);
    else if (event.type === 'change' && event.status === 'pending') await review(stage, event.changeId);
    else if (event.type === 'change') show(`  ${event.status}`, event.changeId);
  }
  const { outcome, text, error } = await turn.result();
  show(agent, outcome === 'completed' ? text : `(${outcome}) ${error?.message ?? text}`);
  return outcome === 'completed';
}

async function review({ perdure, interactive, signal }: Stage, id: string): Promise<void> {
  const { preview } = await perdure.approvals.get(id);
  show('  staged', `${id}  ${preview.title}`);
  for (const { target, field, from, to } of preview.changes) {
    show('', `${target} ${field}: ${JSON.stringify(from)} → ${JSON.stringify(to)}`);
  }
  const approves = !interactive || /^y(es)?$/i.test((await ask('  Approve? [y/N] ', signal)).trim());
  show(
    '  signal',
    `approval: ${approves ? 'approve' : 'reject'}${interactive ? '' : ' (no terminal, so the demo sends it)'}`,
  );
  const { refusal } = await perdure.approvals[approves ? 'approve' : 'reject'](id, { by: 'demo' });
  if (refusal) show('  refused', refusal);
}

async function ask(question: string, signal: AbortSignal): Promise<string> {
  // Without `terminal`, Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, output: process.stdout, terminal: false });
  const ended = new Promise<string>((resolve) => lines.on('close', () => resolve('')));
  return Promise.race([lines.question(question, { signal }), ended]).finally(() => lines.close());
}
