import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { addApprovalCommands } from './approval-commands';
import { addConversationCommands } from './conversation-commands';
import { addEvalCommand } from './eval-command';
import { jsonArgument, numberArgument, type JsonArgument } from './options';
import type { ServeOptions } from './serve';
import { addTalkCommands } from './talk-commands';

const { version } = JSON.parse(readFileSync(require.resolve('perdure/package.json'), 'utf8')) as {
  version: string;
};

export const program: Command = new Command('perdure')
  .description('Durable Claude agents on Temporal')
  .version(version)
  .helpCommand(false)
  .showHelpAfterError('Add --help for usage.')
  .addHelpText(
    'after',
    `
Settings:
  PERDURE_STORE        a file path or a postgres:// URL (default: .perdure/store.db)
  PERDURE_TASK_QUEUE   (default: perdure)
  TEMPORAL_ADDRESS     (default: localhost:7233), and Temporal's other settings
  TEMPORAL_CLI_PATH    the temporal program that "dev" runs
  ANTHROPIC_API_KEY    for "dev" and "worker", with Anthropic's other settings`,
  );

function serving(name: 'dev' | 'worker', description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument(
      '<agents>',
      'a TypeScript or JavaScript file whose default export is an agent or a list of agents',
    )
    .option(
      '--prices <json>',
      'dollars per million tokens, such as {"my-model":{"input":2,"output":10}}',
      jsonArgument,
    )
    .action(async (file: string, options: Omit<ServeOptions, 'prices'> & { prices: JsonArgument }) => {
      const serve = await import('./serve.js');
      await serve[name](file, { ...options, prices: options.prices?.value as ServeOptions['prices'] });
      // An agents file may hold connections or timers of its own.
      process.exit(0);
    });
}

const command = (name: string, description: string): Command =>
  program.command(name).description(description).option('--json', "print the library's value as JSON");

program.commandsGroup('Run agents:');
serving('dev', 'Run an embedded Temporal with its web UI, and a worker')
  .option('--port <n>', "Temporal's port (default: 7233)", numberArgument(1, 64_535))
  .option('--ui-port <n>', "the web UI's port (default: 1000 above that)", numberArgument(1, 65_535));
serving('worker', 'Run a worker for an existing Temporal');

program.commandsGroup('Talk:');
addTalkCommands(command);
program.commandsGroup('Approve:');
addApprovalCommands(command);
program.commandsGroup('Manage conversations:');
addConversationCommands(command);
program.commandsGroup('Evaluate:');
addEvalCommand(command);
