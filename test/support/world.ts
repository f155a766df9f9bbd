import { setTimeout as sleep } from 'node:timers/promises';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { defineAgent, defineTool, type AgentDefinition, type ToolDefinition } from 'perdure';
import {
  lastToolResults,
  startTestEnvironment,
  type TestEnvironment,
  type TestEnvironmentOptions,
} from 'perdure/testing';
import { z } from 'zod';
import { afterThisTest } from './clean-up';
import { newDatabase } from './postgres';

let runtime: Runtime | undefined;

/** Not on import: a runtime that never gets a worker keeps the process alive. */
export const quietRuntime = () =>
  (runtime ??= Runtime.install({
    logger: new DefaultLogger('WARN', (entry) => process.env.TEST_LOG && console.error(entry)),
    telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
  }));

export const QUICKLY = { initialInterval: 1, maximumInterval: 5 };

export const agent = (definition: Partial<AgentDefinition<any>> = {}) =>
  defineAgent({
    name: 'agent',
    model: 'claude-sonnet-5-6',
    system: 'Be brief.',
    retry: QUICKLY,
    ...definition,
  });

/** A tool that takes any object. Its `run` is a Jest mock. */
export function tool(
  name: string,
  effect: ToolDefinition['effect'],
  rest: Partial<ToolDefinition<any, any>> = {},
) {
  const run = jest.fn(rest.run ?? (() => `${name} done`));
  const defined = defineTool({
    name,
    description: name,
    input: z.looseObject({}),
    effect,
    retry: QUICKLY,
    ...rest,
    run,
  });
  return Object.assign(defined, { run });
}

type Options = Partial<TestEnvironmentOptions> & { invalidRequestsExpected?: boolean };

export type World = Awaited<ReturnType<typeof world>>;

/** An environment for one test, which fails if the stand-in had to reject a request. */
export async function world(
  definition: Partial<AgentDefinition<any>>,
  script?: Options['script'],
  options: Options = {},
) {
  quietRuntime();
  const { invalidRequestsExpected, ...rest } = options;
  const env = await startTestEnvironment({
    agents: agent(definition),
    script,
    address: process.env.TEST_TEMPORAL_ADDRESS,
    store: process.env.TEST_STORE === 'postgres' ? await newDatabase() : undefined,
    ...rest,
  });
  afterThisTest(async () => {
    await env.close();
    if (!invalidRequestsExpected) expect(env.api.rejections).toEqual([]);
  });
  return { ...env, ...helpers(env) };
}

function helpers({ perdure, api, temporal }: TestEnvironment) {
  const start = async (message: any = 'Hello', options = {}) => {
    const turn = await perdure.start('agent', message, options);
    const id = turn.conversationId;
    return {
      id,
      turn,
      conversation: perdure.conversation(id),
      handle: temporal.workflow.getHandle(`perdure:${id}`),
    };
  };
  return {
    start,
    /** Starts a conversation and waits for its first turn. */
    async ask(...args: Parameters<typeof start>) {
      const started = await start(...args);
      const send = async (message: any = 'And then?', options = {}) =>
        (await started.conversation.send(message, options)).result();
      return { ...started, send, result: await started.turn.result() };
    },
    /** The tool results in a request; by default, the latest. */
    told: (index = -1) => lastToolResults(api.requests.at(index)!),
    statusOf: async (change: { id: string }) => (await perdure.approvals.get(change.id)).status,
  };
}

/** Waits until `look` gives something truthy, and returns that. */
export async function until<T>(look: () => T | Promise<T>, timeoutMs = 40_000): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(15)) {
    const seen = await look();
    if (seen) return seen;
  }
  throw new Error(`Gave up waiting for ${look}`);
}

/** A promise that the test resolves when it chooses to. */
export function gate<T = void>() {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { open, opened };
}

export const forever = () => new Promise<never>(() => {});

export async function activityTypes(handle: { fetchHistory(): Promise<any> }): Promise<string[]> {
  const { events } = await handle.fetchHistory();
  return events.flatMap((event: any) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
}

/** Fills the history with signals that nothing handles, until the run continues as new. */
export async function rollOver(handle: { signal(name: string): Promise<void>; describe(): Promise<any> }) {
  const { runId } = await handle.describe();
  let sent = 0;
  await until(async () => {
    // Twice what a rollover needs. A slow worker must not let the run reach Temporal's limit of 10,000.
    if ((sent += 50) <= 4000) await Promise.all(Array.from({ length: 50 }, () => handle.signal('noise')));
    return (await handle.describe()).runId !== runId;
  }, 100_000);
}
