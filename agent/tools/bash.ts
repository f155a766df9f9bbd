import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { InvalidDefinition } from '../../protocol/errors';
import { ToolError } from '../errors';
import { defineTool, type Tool, type ToolCall } from '../tool';
import { callback, toMs } from '../validate';
import { checkOptions, withPreview, type CommonOptions } from './common';
import { Shell } from './shell';
import { folder, openFolder, type Folder } from './workspace';

const input = z
  .object({ command: z.string().optional(), restart: z.boolean().optional() })
  .refine(({ command, restart }) => (restart ? !command : command), 'give either a command, or restart');

type Input = z.output<typeof input>;

export interface BashOptions<Context = unknown> extends CommonOptions<typeof input, Context> {
  /** The one folder that the shell can use. By default, an empty one that lasts as long as the shell. */
  workspace?: Folder<Context>;
  /** The shell gets these, and nothing of the worker's environment. */
  env?: Record<string, string>;
  /** Runs commands your own way, such as in a container, in place of the confined shell. Confining is then up to you. */
  exec?: (input: Input, call: ToolCall<Context>) => unknown;
}

interface Terminal {
  shell: Shell;
  workspace: string;
}

/** The command is stopped this share of the way to the tool's time-out, in time to say so. */
const COMMAND_SHARE = 0.9;

/** Anthropic's bash tool: a confined shell for each conversation. Every command is a write. */
export function bashTool<Context = unknown>(options: BashOptions<Context> = {}): Tool<Context> {
  checkOptions('bashTool', options, {
    workspace: folder.optional(),
    env: z.record(z.string(), z.string()).optional(),
    exec: callback.optional(),
  });
  const { workspace, env, exec, approval, ...common } = options;
  const definition = {
    ...common,
    name: 'bash',
    description: 'Run shell commands.',
    params: { type: 'bash_20250124' },
    input,
    effect: 'write',
    approval: withPreview(approval, ({ command }) => ({
      title: command ? 'Run a command' : 'Restart the shell',
      details: command,
    })),
  } as const;
  if (exec && (workspace ?? env))
    throw new InvalidDefinition('bashTool() takes exec, or workspace and env, not both.');
  if (exec)
    return defineTool<typeof input, Context>({ ...definition, run: (given, call) => exec(given, call) });

  return defineTool<typeof input, Context, Terminal>({
    ...definition,
    session: {
      async open(call) {
        const root = await openFolder(workspace ?? (await mkdtemp(join(tmpdir(), 'perdure-shell-'))), call);
        const terminal = { shell: new Shell(root, env), workspace: root };
        const { output, exitCode } = await terminal.shell.run(':', call.signal);
        if (exitCode === 0) return terminal;
        await close(terminal);
        throw new ToolError(
          `The shell cannot start. It needs bubblewrap (bwrap) and user namespaces on the worker. ${output}`,
        );
      },
      close,
    },
    async run({ command }, { signal }, terminal) {
      const restart = async (): Promise<void> => {
        await terminal.shell.close();
        terminal.shell = new Shell(terminal.workspace, env);
      };
      const lost =
        'A new shell has started in the workspace: variables, jobs and the working directory are gone.';
      if (!command || !terminal.shell.alive) {
        await restart();
        if (command) throw new ToolError(`Not run: the shell had ended. ${lost}`);
        return lost;
      }

      const limit = AbortSignal.timeout(Math.ceil(toMs(common.timeout ?? '5m') * COMMAND_SHARE));
      const { output, exitCode } = await terminal.shell.run(command, AbortSignal.any([signal, limit]));
      signal.throwIfAborted();
      if (exitCode !== undefined) return exitCode === 0 ? output : `${output}\n[exit status ${exitCode}]`;
      await restart();
      return `${output}\n[${limit.aborted ? 'The command ran out of time and was stopped.' : 'The shell exited.'} ${lost}]`;
    },
  });

  async function close(terminal: Terminal): Promise<void> {
    await terminal.shell.close();
    if (!workspace) await rm(terminal.workspace, { recursive: true, force: true });
  }
}
