// npm start [-- --live]
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { connect } from 'perdure/client';
import { startStandIn } from 'perdure/testing';
import { createWorker, startTemporal } from 'perdure/worker';
import { Catalogue } from './catalogue';
import { merchant } from './merchant';
import { scriptedClaude } from './scripted-claude';
import { play } from './story';
import { storefront } from './storefront';

const stopping = new AbortController();
const cleanUps: (() => unknown)[] = [];

async function demo(): Promise<void> {
  const { live } = parseArgs({ options: { live: { type: 'boolean' } } }).values;
  if (live && !process.env.ANTHROPIC_API_KEY) throw new Error('--live needs ANTHROPIC_API_KEY.');
  console.log(
    live
      ? 'Model      the live Claude API'
      : 'Model      a scripted stand-in, not Claude (for Claude: npm start -- --live)',
  );

  const folder = mkdtempSync(join(tmpdir(), 'perdure-demo-'));
  cleanUps.push(() => rmSync(folder, { recursive: true, force: true }));
  const temporal = await startTemporal({ file: join(folder, 'temporal.db') });
  cleanUps.push(() => temporal.stop());
  console.log(`Temporal   embedded, at ${temporal.address}`);
  const standIn = live ? undefined : await startStandIn({ script: scriptedClaude });
  cleanUps.push(() => standIn?.close());

  // The demo's worker and client are set up as any others are, by the environment.
  for (const name of Object.keys(process.env))
    if (/^(TEMPORAL|PERDURE)_/.test(name)) delete process.env[name];
  const settings = { TEMPORAL_ADDRESS: temporal.address, PERDURE_STORE: join(folder, 'store.db') };
  Object.assign(process.env, settings, { TEMPORAL_CONFIG_FILE: join(folder, 'none.toml') });
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });

  const catalogue = new Catalogue(join(folder, 'shop.db'));
  const worker = await createWorker({
    agents: [storefront(catalogue), merchant(catalogue)],
    anthropic: standIn?.client(),
    temporal: { shutdownGraceTime: 0 },
  });
  const perdure = await connect();
  cleanUps.push(() => perdure.close());

  await worker.runUntil(async () => {
    const { signal } = stopping;
    const stage = { perdure, signal, interactive: process.stdin.isTTY && process.stdout.isTTY };
    const wentWell =
      (await play(stage, 'merchant', 'owner', 'Take 10% off the kettle.')) &&
      (await play(stage, 'storefront', 'customer', 'How much is the kettle, and do you have it?'));
    console.log(`\nCatalogue  KET-1 costs $${catalogue.get('KET-1')?.price.toFixed(2)}`);
    if (!wentWell) process.exitCode = 1;
    if (!stage.interactive) return;

    console.log(`History    ${temporal.uiUrl}/namespaces/default/workflows/perdure%3Amerchant`);
    console.log('\nIn another terminal:');
    console.log(
      `  export ${Object.entries(settings)
        .map(([name, value]) => `${name}=${value}`)
        .join(' ')}`,
    );
    console.log('  npm run client -- send merchant "Take 5% off the mug."');
    console.log('  npm run client -- approvals\n\nCtrl-C stops the demo and removes its data.');
    if (!signal.aborted) await once(signal, 'abort');
  });
}

for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => stopping.abort());

void demo()
  .catch((error: Error) => {
    if (stopping.signal.aborted) return;
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
  })
  .then(async () => {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
    process.exit();
  });
