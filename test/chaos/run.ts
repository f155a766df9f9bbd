// npm run chaos [-- --short] [--seed N]. The seed fixes the choices; the timing is the machine's.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { apiError, callTools, lastUserText, say, think, type Request, type Scripted } from 'perdure/testing';
import { startRig, type Rig } from '../support/rig';
import { audit, type Accounts } from './audit';

const { short, seed } = parseArgs({
  options: { short: { type: 'boolean' }, seed: { type: 'string', default: '1' } },
}).values;
const SIZE = short
  ? { conversations: 20, kills: 5, upsets: 1 }
  : { conversations: 200, kills: 50, upsets: 2 };
const WORKERS = 3;
const STUCK_MS = 180_000;

/** A number from 0 to 1 that depends only on the seed and on what it is for. */
const chance = (...purpose: unknown[]) =>
  createHash('sha256').update(`${seed} ${purpose}`).digest().readUInt32BE() / 2 ** 32;
const pick = <T>(options: T[], ...purpose: unknown[]) =>
  options[Math.floor(chance(...purpose) * options.length)];

const accounts: Accounts = {
  sent: new Map(),
  heard: new Set(),
  rejections: [],
  approved: new Set(),
  writes: [],
  changes: [],
};
const counts = { requests: 0, faults: 0, kills: 0, pauses: 0, temporalRestarts: 0, databaseCrashes: 0 };
let storming = true;
let [longestWaitMs, calmAt] = [0, 0];
/** Slow is not stuck: the clock starts when the faults stop. */
const patience = new AbortController();

function claude(request: Request): Scripted {
  const tag = /^#(\S+)$/m.exec(lastUserText(request))?.[1];
  if (tag) accounts.heard.add(tag);
  if (chance('fault', counts.requests++) < 0.1) {
    const broken = (breakWith: string) => say('A reply that breaks off.', { breakWith });
    return pick(
      [apiError(529), apiError(429), apiError(500), broken('overloaded_error'), broken('disconnect')],
      'kind',
      counts.faults++,
    );
  }
  if (!tag) return think(say('That is all done, thank you for waiting.', { deltaMs: 50 }));
  const names = pick(
    [
      ['look', 'pay'],
      ['put', 'log'],
      ['log', 'pay', 'put'],
      ['look', 'peek', 'log'],
      ['peek', 'pay'],
    ],
    'calls',
    tag,
  );
  return think(callTools(...names.map((name): [string, object] => [name, { tag }])));
}

/** As a careful caller would: the same request again, until it goes through. */
async function persist<T>(request: () => Promise<T>): Promise<T | undefined> {
  for (; !patience.signal.aborted; await sleep(500)) {
    try {
      return await request();
    } catch (error) {
      if (process.env.TEST_LOG) console.error(`client: ${(error as Error).message}`);
    }
  }
}

async function user({ perdure }: Rig, id: string) {
  const results = [];
  for (let n = 0, last = false; !last; n++) {
    last = !storming;
    const tag = `${id}-${n}`;
    accounts.sent.set(tag, undefined);
    const turn = await persist(() =>
      n === 0
        ? perdure.start('agent', `#${tag}`, { id, messageId: tag })
        : perdure.conversation(id).send(`#${tag}`, { messageId: tag }),
    );
    const result = turn && persist(() => turn.result({ signal: patience.signal }));
    const sentAt = Date.now();
    results.push(
      result?.then((value) => {
        accounts.sent.set(tag, value);
        longestWaitMs = Math.max(longestWaitMs, Date.now() - sentAt);
      }),
    );
    // Some users do not wait for a reply, which defers a turn that is waiting for approval.
    if (chance('patient', tag) < 0.8) await result;
    if (storming) await sleep(chance('pause', tag) * SIZE.conversations * 200);
  }
  await Promise.all(results);
}

async function operator({ perdure }: Rig, usersAreDone: () => boolean) {
  for (; !patience.signal.aborted; await sleep(300)) {
    const done = usersAreDone();
    const open = (await persist(() => perdure.approvals.list({ status: ['pending', 'approved'] }))) ?? [];
    if (done && open.length === 0 && (await perdure.list()).every(({ state }) => state === 'idle')) return;
    for (const { id, tool, input } of open.filter(
      ({ status, decisions }) => status === 'pending' && decisions.length === 0,
    )) {
      const call = `${tool} ${(input as any).tag}`;
      const verdict = chance('verdict', call) < 0.8 ? 'approve' : 'reject';
      if (verdict === 'approve') accounts.approved.add(call);
      await persist(() => perdure.approvals[verdict](id, { by: 'ops', waitMs: 0 }));
    }
  }
}

async function storm(rig: Rig, workers: Awaited<ReturnType<typeof startWorker>>[]) {
  const upsets = [
    async () => {
      // For longer than the heartbeat time-out, so that it wakes to find its work given to others.
      const frozen = pick(workers, 'frozen', counts.pauses++);
      frozen.kill('SIGSTOP');
      await sleep(13_000);
      frozen.kill('SIGCONT');
    },
    () => (counts.temporalRestarts++, rig.restartTemporal()),
    () => (counts.databaseCrashes++, rig.postgres!.crashAndRecover()),
  ];
  const every = Math.floor(SIZE.kills / (upsets.length * SIZE.upsets + 1));
  for (let done = 0; counts.kills < SIZE.kills;) {
    await sleep(500 + chance('gap', counts.kills) * 1500);
    const victim = Math.floor(chance('victim', counts.kills++) * WORKERS);
    workers[victim].kill('SIGKILL');
    workers[victim] = await startWorker(rig);
    if (counts.kills % every === 0 && done < upsets.length * SIZE.upsets)
      await upsets[done++ % upsets.length]();
    if (process.stderr.isTTY)
      process.stderr.write(`\r${counts.kills}/${SIZE.kills} kills, ${accounts.sent.size} messages `);
  }
  [storming, calmAt] = [false, Date.now()];
  setTimeout(() => patience.abort(), STUCK_MS).unref();
}

async function startWorker(rig: Rig) {
  for (let tries = 0; tries < 10; tries++) {
    const worker = await rig.startWorker();
    if (worker) return worker;
  }
  throw new Error('No worker would start.');
}

async function main() {
  const rig = await startRig(join(__dirname, 'agents.ts'), { script: claude }, 'postgres');
  const began = Date.now();
  try {
    const workers = await Promise.all(Array.from({ length: WORKERS }, () => startWorker(rig)));
    let usersAreDone = false;
    const users = Promise.all(Array.from({ length: SIZE.conversations }, (_, n) => user(rig, `c${n}`)));
    await Promise.all([
      storm(rig, workers),
      users.then(() => (usersAreDone = true)),
      operator(rig, () => usersAreDone),
    ]);

    accounts.rejections = rig.api.rejections;
    accounts.writes = readFileSync(process.env.LEDGER!, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    accounts.changes = await rig.perdure.approvals.list({ status: 'all', limit: 10_000 });
  } finally {
    await rig.stop();
  }

  const uncertain = accounts.changes.filter(({ status }) => status === 'uncertain').length;
  const seen = {
    conversations: SIZE.conversations,
    messages: accounts.sent.size,
    writes: accounts.writes.length,
    uncertain,
    ...counts,
    longestWaitSeconds: Math.round(longestWaitMs / 1000),
    secondsAfterTheFaults: Math.round((Date.now() - calmAt) / 1000),
  };
  console.log(`\nSeed ${seed}, ${Math.round((Date.now() - began) / 1000)} s: ${JSON.stringify(seen)}`);
  for (const [fault, cases] of Object.entries(audit(accounts))) {
    console.log(
      `${String(cases.length).padStart(5)}  ${fault}${cases
        .slice(0, 5)
        .map((one) => `\n       ${one}`)
        .join('')}`,
    );
    if (cases.length > 0) process.exitCode = 1;
  }
  process.exit();
}

void main();
