import type { Command } from 'commander';

export function addEvalCommand(command: (name: string, description: string) => Command): void {
  command('eval <suite>', 'Run a suite of cases against an agent, and hold each task to its target');
}
