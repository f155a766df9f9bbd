import { DefaultLogger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import type { LogEntry, LogLevel, RuntimeOptions } from '@temporalio/worker';
import { messageOf, SetupFailed } from '../protocol/errors';
import { asJson, oneLine } from '../protocol/text';

export interface TelemetryOptions extends Omit<RuntimeOptions, 'logger'> {
  /** Defaults to `INFO`. */
  logLevel?: LogLevel;
  /** Takes each record in place of standard error. */
  log?(record: LogRecord): void;
  /** Where to serve Prometheus metrics, such as `127.0.0.1:9464`. */
  metrics?: string;
}

export type LogRecord = { time: string; level: string; message: string } & Record<string, unknown>;

/** Only what is known to hold no content and no key gets into a log. */
const FIELDS = [
  ...['agent', 'workflowId', 'turnId', 'changeId', 'tool', 'status', 'outcome', 'modelCalls', 'costUsd'],
  ...[
    'activityType',
    'attempt',
    'durationMs',
    'signal',
    'errorType',
    'taskQueue',
    'state',
    'store',
    'agents',
  ],
];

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

function toRecord({ level, message, timestampNanos, meta = {} }: LogEntry): LogRecord {
  // An error's message may quote a user, a model or a tool. It is in the history, where codecs cover it.
  const { type, name } = Object(meta.error) as { type?: unknown; name?: unknown };
  const known: Record<string, unknown> = { errorType: type ?? name, ...meta };
  const fields = FIELDS.filter((field) => known[field] !== undefined).map((field) => [field, known[field]]);
  const time = new Date(Number(timestampNanos / 1_000_000n)).toISOString();
  return { time, level: level.toLowerCase(), message, ...(Object.fromEntries(fields) as object) };
}

/** Words for a person at a terminal, and JSON for anything else. */
function write(record: LogRecord): void {
  const { time, level, message, ...fields } = record;
  const pairs = Object.entries(fields).map(([field, value]) => `${field}=${String(value)}`);
  const line = process.stderr.isTTY
    ? oneLine([time.slice(11, 19), level, message, ...pairs].join('  '))
    : asJson(record);
  process.stderr.write(`${line}\n`);
}
