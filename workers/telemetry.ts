import { DefaultLogger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import type { LogEntry, LogLevel, RuntimeOptions } from '@temporalio/worker';
import { configure } from 'safe-stable-stringify';
import { messageOf, SetupFailed } from '../protocol/errors';
import { oneLine, plain } from '../protocol/text';

export interface TelemetryOptions extends Omit<RuntimeOptions, 'logger'> {
  /** Defaults to `INFO`. */
  logLevel?: LogLevel;
  /** Takes each record in place of standard error. */
  log?(record: LogRecord): void;
  /** Where to serve Prometheus metrics, such as `127.0.0.1:9464`. */
  metrics?: string;
}

export type LogRecord = { time: string; level: string; message: string } & Record<string, unknown>;

/** Of what Temporal's SDK attaches to a record, only this is kept: the rest is noise, or may hold content. */
const SDK_FIELDS = [
  'workflowId',
  'activityType',
  'attempt',
  'durationMs',
  'taskQueue',
  'state',
  'store',
  'agents',
];
/** What it attaches to the records of an activity or a workflow, whose own fields are kept. */
const NOISE = /^(sdkComponent|namespace|taskToken|isLocal|activityId|workflowType|(workflowR|r)unId|error)$/;

const stringify = configure({ deterministic: false });

/** Sets up Temporal's runtime, which a process has one of, so it has to come before any worker or connection. */
export function installTelemetry({
  logLevel = 'INFO',
  log = write,
  metrics,
  ...rest
}: TelemetryOptions = {}): void {
  const logging = { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} };
  const prometheus = metrics && { prometheus: { bindAddress: metrics, useSecondsForDurations: true } };
  try {
    Runtime.install({
      ...rest,
      logger: new DefaultLogger(logLevel, (entry) => log(toRecord(entry))),
      telemetryOptions: { logging, ...(prometheus && { metrics: prometheus }), ...rest.telemetryOptions },
    });
  } catch (cause) {
    throw new SetupFailed(
      `Cannot set up logs${metrics ? `, and metrics at ${metrics}` : ''}. ${messageOf(cause)}`,
    );
  }
}

/** Unless the program has had a runtime, whose options Temporal keeps for the next. */
export function installDefaultTelemetry(): void {
  if (!Runtime.instantiator) installTelemetry({ logLevel: 'WARN' });
}

function toRecord({ level, message, timestampNanos, meta = {} }: LogEntry): LogRecord {
  const { sdkComponent, workflowId, error } = meta as Record<string, unknown>;
  const isAuthored = sdkComponent === 'activity' || sdkComponent === 'workflow';
  const fields = Object.entries(meta).filter(([field]) =>
    isAuthored ? !NOISE.test(field) : SDK_FIELDS.includes(field),
  );
  const { type, name } = Object(error) as { type?: unknown; name?: unknown };
  if (error) fields.push(['errorType', type ?? name]);
  // In a conversation an error may quote a user, a model or a tool. History has it, where codecs cover it.
  if (error && !workflowId && !meta.runId) fields.push(['error', messageOf(error)]);
  const time = new Date(Number(timestampNanos / 1_000_000n)).toISOString();
  const own = { time, level: level.toLowerCase(), message };
  return {
    ...own,
    ...Object.fromEntries(fields.filter(([field, value]) => value !== undefined && !(field in own))),
  };
}

/** Words for a person at a terminal, and JSON for anything else. */
function write(record: LogRecord): void {
  const { time, level, message, ...fields } = record;
  const pairs = Object.entries(fields).map(([field, value]) => `${field}=${String(value)}`);
  const line = process.stderr.isTTY
    ? oneLine([time.slice(11, 19), level, message, ...pairs].join('  '))
    : plain(stringify(record) ?? '');
  process.stderr.write(`${line}\n`);
}
