import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { defineAgent } from 'perdure';
import { startTestEnvironment } from 'perdure/testing';
import { findModel } from '../../../protocol/models';
import { retailReplay } from '../../support/retail';
import { MODEL } from '../loops/model';
import { sum } from '../measure';
import { scaled } from '../options';
import { atFullScale, atLeast, show } from '../report';

/** Nothing here is timed, so the worker runs in this process. */
export async function caching() {
  const folder = process.env.TEST_RECORDINGS ?? resolve(__dirname, '../../../../shared/recordings');
  const file = join(folder, 'tau-retail-workload.json');
  if (!existsSync(file)) return console.log(`Skipped: ${file} is absent.`);
  const { conversations, ...workload } = JSON.parse(readFileSync(file, 'utf8'));
  const { definition, script, play } = retailReplay({
    ...workload,
    conversations: conversations.slice(0, scaled(conversations.length)),
  });

  const env = await startTestEnvironment({
    agents: defineAgent({ name: 'agent', model: MODEL, ...definition }),
    script,
    address: process.env.TEMPORAL_ADDRESS,
    standIn: { promptCache: true, keepRequests: false },
  });
  const { played } = await play(env.perdure).finally(() => env.close());
  const turns = played.flatMap(({ results }) => results);
  const failed = turns.find(({ outcome }) => outcome !== 'completed');
  if (failed) throw new Error(JSON.stringify(failed));

  const total = (field: keyof (typeof turns)[0]['usage']) => sum(turns.map(({ usage }) => usage[field]));
  const { price } = findModel(MODEL)!;
  const [read, written] = [total('cache_read_input_tokens'), total('cache_creation_input_tokens')];
  const tokens = read + written + total('input_tokens');
  const cached = sum(turns.map(({ costUsd }) => costUsd!)) - (total('output_tokens') * price.output) / 1e6;
  const uncached = (tokens * price.input) / 1e6;
  show(`Input of ${total('model_calls')} requests in ${played.length} conversations`, tokens, 'tokens');
  show('  read from the cache', (read / tokens) * 100, '%');
  show('  written to it', (written / tokens) * 100, '%');
  show(`Input cost on ${MODEL}`, cached, 'USD');
  show('  of the same requests uncached', uncached, 'USD');
  show('  uncached over cached', uncached / cached, 'x', atFullScale(atLeast(3)));
}
