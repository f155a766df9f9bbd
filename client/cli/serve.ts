import { join } from 'node:path';
import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime } from '@temporalio/worker';
import type { Agent } from '../../agent/agent';
import { messageOf, SetupFailed } from '../../protocol/errors';
import { localFolder } from '../../store/location';
import { createWorker, loadAgents, startTemporal, type WorkerOptions } from '../../workers';
import { oneLine, say } from './terminal';

export interface ServeOptions {
  prices?: WorkerOptions['prices'];
  port?: number;
  uiPort?: number;
}

const DEFAULT_PORT = 7233;

export async function worker(file: string, { prices }: ServeOptions): Promise<void> {
  logInLines();
  const agents = await loadAgents(file);
  await serve(agents, { prices });
}

export async function dev(
  file: string,
  { prices, port = DEFAULT_PORT, uiPort = port + 1000 }: ServeOptions,
): Promise<void> {
  logInLines();
  const agents = await loadAgents(file);
  const server = await startTemporal({ file: join(localFolder(), 'temporal.db'), port, uiPort });
  try {
    say(
      `Temporal    ${server.address}${port === DEFAULT_PORT ? '' : `  (set TEMPORAL_ADDRESS=${server.address} for clients)`}`,
    );
    say(`Web UI      ${server.uiUrl}`);
    // A connection of its own, as settings meant for another Temporal, such as TLS, do not apply.
    const { address } = server;
    const connection = await NativeConnection.connect({ address });
    const temporal = { address, connection, namespace: 'default', shutdownGraceTime: '2s' } as const;
    const died = server.exited.then((words) => Promise.reject(new SetupFailed(`Temporal stopped. ${words}`)));
    await Promise.race([serve(agents, { prices, temporal }), died]);
  } finally {
    await server.stop();
  }
}

async function serve(agents: Agent[], options: Omit<WorkerOptions, 'agents'>): Promise<void> {
  const running = await createWorker({ agents, ...options });
  say(`Store       ${running.store}`);
  say(`Agents      ${agents.map(({ name }) => name).join(', ')}`);
  if (!process.env.ANTHROPIC_API_KEY && !process.env.ANTHROPIC_AUTH_TOKEN) {
    say('Warning: ANTHROPIC_API_KEY is not set. Turns will fail unless the SDK finds other credentials.');
  }
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.once(signal, () => {
      say('Finishing what is under way. Press Ctrl-C again to stop at once.');
      process.once('SIGINT', () => process.exit(130));
    });
  }
  const done = running.run();
  say(`Worker ready on task queue "${running.taskQueue}".`);
  await done;
}

/** Temporal's own format prints a stack and a page of metadata for every retry. */
function logInLines(): void {
  const logger = new DefaultLogger('WARN', ({ level, message, meta = {} }) => {
    const { workflowId, activityType, error, reason } = meta as Record<string, string | undefined>;
    const parts = [level.toLowerCase(), workflowId, activityType, message, reason, error && messageOf(error)];
    say(oneLine(parts.filter(Boolean).join('  ')));
  });
  const filter = makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' });
  Runtime.install({ logger, telemetryOptions: { logging: { filter, forward: {} } } });
}
