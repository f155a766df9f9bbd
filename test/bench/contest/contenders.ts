import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { connect } from 'perdure/client';
import type { Rig } from '../../support/rig';
import { options } from '../options';
import { converse, startWorker } from '../worker';
import { installPeers, newerNode, PEERS } from './install';

export interface Arena {
  rig: Rig;
  temporal: Client;
}

export interface Contender {
  about: string;
  /** Holds one conversation, and returns its last reply. On Temporal, it adds its workflow's id to the list. */
  talk(message: string, workflowIds: string[]): Promise<string>;
  /** What it keeps outside Temporal. */
  database?: string;
  close?(): Promise<void>;
}

type Enter = (arena: Arena, name: string) => Promise<Contender>;

const ROOT = join(__dirname, '../../..');
const LOOPS = join(__dirname, '../loops');

const release = (folder: string, name: string) =>
  `${name} ${JSON.parse(readFileSync(join(folder, 'node_modules', name, 'package.json'), 'utf8')).version}`;
const nodeVersion = (node = process.execPath) =>
  `Node ${execFileSync(node, ['-p', 'process.versions.node'])}`.trim();

export const CONTENDERS: Record<string, Enter> = {
  perdure: perdureWith('agent', 'ordinary reads'),
  local: perdureWith('local', 'local reads'),
  async 'ai-sdk'(arena, name) {
    installPeers();
    const node = newerNode();
    const talk = await onTemporal(arena, name, join(PEERS, 'ai-sdk.js'), node);
    return {
      about: `${release(PEERS, '@temporalio/ai-sdk')}, ${release(PEERS, 'ai')}, ${nodeVersion(node)}`,
      talk,
    };
  },
  plain: async (arena, name) => ({
    about: `a whole-transcript loop on ${release(ROOT, '@temporalio/worker')}, ${nodeVersion()}`,
    talk: await onTemporal(arena, name, join(LOOPS, 'temporal.js')),
  }),
  langgraph: onPostgres('@langchain/langgraph', 'langgraph.js'),
  'langgraph-delta': onPostgres('@langchain/langgraph', 'langgraph.js', 'MessagesDeltaValue'),
  dbos: onPostgres('@dbos-inc/dbos-sdk', 'dbos.js'),
  bare: async ({ rig }) => ({
    about: `no durability: the cost of the stand-in and ${release(ROOT, '@anthropic-ai/sdk')}, ${nodeVersion()}`,
    talk: talkTo(await launch(rig, [join(LOOPS, 'bare.js')])),
  }),
};

function perdureWith(agent: string, mode: string): Enter {
  return async ({ rig }, name) => {
    const database = options.postgres ? await rig.newDatabase() : join(rig.folder, `${name}.db`);
    const taskQueue = `contender-${name}`;
    const perdure = await connect({ store: database, taskQueue });
    await startWorker(rig, { PERDURE_STORE: database, PERDURE_TASK_QUEUE: taskQueue });
    return {
      about: `Perdure with ${mode}, on ${options.postgres ? 'PostgreSQL' : 'SQLite'}, ${nodeVersion()}`,
      database,
      async talk(message, workflowIds) {
        const { text, conversationId } = await converse({ perdure }, message, agent);
        workflowIds.push(`perdure:${conversationId}`);
        return text;
      },
      close: () => perdure.close(),
    };
  };
}

async function onTemporal({ rig, temporal }: Arena, taskQueue: string, file: string, node?: string) {
  await launch(rig, [file, taskQueue], node);
  return (message: string, workflowIds: string[]) => {
    const workflowId = randomUUID();
    workflowIds.push(workflowId);
    return temporal.workflow.execute('converse', { taskQueue, workflowId, args: [message] });
  };
}

function onPostgres(library: string, file: string, ...variant: string[]): Enter {
  return async ({ rig }) => {
    installPeers();
    const database = await rig.newDatabase();
    return {
      about: [release(PEERS, library), ...variant, 'on PostgreSQL', nodeVersion()].join(', '),
      database,
      talk: talkTo(await launch(rig, [join(PEERS, file), database, ...variant])),
    };
  };
}

async function launch(rig: Rig, args: string[], node?: string) {
  const child = rig.launch(args, { node, ipc: true });
  const ended = once(child, 'exit').then(() => {
    throw new Error(`${args[0]} ended. Set TEST_LOG=1 to see why.`);
  });
  await Promise.race([once(child, 'message'), ended]);
  return { child, ended };
}

/** The other end is `serve` in loops/process.js. */
function talkTo({ child, ended }: Awaited<ReturnType<typeof launch>>) {
  const waiting = new Map<string, (text: string) => void>();
  child.on('message', ({ id, text }: any) => waiting.get(id)!(text));
  return (message: string) => {
    const id = randomUUID();
    child.send({ id, message });
    return Promise.race([new Promise<string>((resolve) => waiting.set(id, resolve)), ended]);
  };
}
