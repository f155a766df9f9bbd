export { createWorker, type PerdureWorker, type WorkerOptions } from './worker';
export { loadAgents } from './load-agents';
export { startTemporal, type EmbeddedTemporal, type EmbeddedTemporalOptions } from './embedded-temporal';
export type { Prices } from '../activities/pricing';
export type { Price } from '../protocol/models';
