export { createWorker, type PerdureWorker, type WorkerOptions } from './worker';
export { installTelemetry, type LogRecord, type TelemetryOptions } from './telemetry';
export { loadAgents } from './load-agents';
export { startTemporal, type EmbeddedTemporal, type EmbeddedTemporalOptions } from './embedded-temporal';
export type { Prices } from '../activities/pricing';
export type { Price } from '../protocol/models';
