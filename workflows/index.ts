export { conversation } from './conversation';
export { runAgent, type RunAgentOptions } from './run-agent';
export type { TurnResult } from '../protocol/turn';
