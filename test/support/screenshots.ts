// node scripts/run-ts.js test/support/screenshots.ts
// Takes the pictures in docs/images, of the commerce example with its scripted stand-in.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'perdure/client';
import { createConsole } from 'perdure/console';
import { startTestEnvironment } from 'perdure/testing';
import { startTemporal } from 'perdure/worker';
import { Catalogue } from '../../examples/commerce/catalogue';
import { merchant } from '../../examples/commerce/merchant';
import { scriptedClaude } from '../../examples/commerce/scripted-claude';
import { launchChromium, serveOnLoopback } from './browser';
import { clearSettings } from './settings';

const IMAGES = join(__dirname, '../../docs/images');

async function main() {
  clearSettings();
  const folder = mkdtempSync(join(tmpdir(), 'perdure-pictures-'));
  const { address, uiUrl, stop } = await startTemporal();
  const agents = merchant(new Catalogue(join(folder, 'shop.db')));
  const env = await startTestEnvironment({
    address,
    agents,
    script: scriptedClaude,
    temporal: { identity: 'worker' },
  });
  const perdure = await connect({ address, uiUrl, store: env.variables.PERDURE_STORE });
  await env.perdure.start('merchant', 'Take 10% off the kettle.', { id: 'spring-sale' });
  await env.pending(1);
  await (await perdure.conversation('spring-sale').send('And how much is the grinder?')).result();
  await env.perdure.start('merchant', 'Take 15% off the mug.', { id: 'clearance' });
  await env.pending(2);

  const authenticate = () => ({ name: 'ops', can: ['chat', 'approve'] as const });
  const server = await serveOnLoopback(createConsole({ perdure, authenticate }).listener);
  const browser = await launchChromium();
  const page = await browser.newPage({ viewport: { width: 960, height: 750 } });
  await page.goto(server.url);
  await page.getByText('Said since').waitFor();
  await page.getByRole('button', { name: 'Approve' }).last().click({ trial: true });
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(IMAGES, 'console.png') });

  await page.setViewportSize({ width: 1280, height: 860 });
  await page.goto(perdure.conversation('spring-sale').historyUrl!);
  await page.getByText('Waiting for approval').waitFor();
  const heading = page.getByText('Timeline', { exact: true }).last();
  await heading.evaluate((element) => element.scrollIntoView());
  const { x, y } = (await heading.boundingBox())!;
  const clip = { x: x - 16, y: y - 16, width: 1044, height: 540 };
  await page.screenshot({ path: join(IMAGES, 'timeline.png'), clip });
  await browser.close();
  server.close();
  await perdure.close();
  await env.close();
  await stop();
  rmSync(folder, { recursive: true });
}

void main();
