import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

const FOLDER = process.env.TEST_RECORDINGS ?? resolve(__dirname, '../../../shared/recordings');
const present = existsSync(FOLDER);

export const WORKLOAD = 'tau-retail-workload';

export const recordingNames = (present ? readdirSync(FOLDER) : [])
  .filter((file) => file.endsWith('.json'))
  .map((file) => file.replace('.json', ''));

export const readRecording = (name: string) => JSON.parse(readFileSync(join(FOLDER, `${name}.json`), 'utf8'));

if (!present) process.stderr.write(`Skipping the tests on recorded traffic: ${FOLDER} is absent.\n`);

export const describeWithRecordings = present ? describe : describe.skip;
