import { isAgent, type Agent } from '../agent/agent';
import { InvalidDefinition } from '../protocol/errors';
import { loadDefault } from './load-default';

/** Loads a TypeScript or JavaScript file whose default export is an agent or a list of agents. */
export async function loadAgents(path: string): Promise<Agent[]> {
  const agents = [await loadDefault(path, 'agents')].flat();
  if (agents.length > 0 && agents.every(isAgent)) return agents;
  throw new InvalidDefinition(
    `${path} must export an agent, or a list of them, as its default: export default defineAgent({ ... })`,
  );
}
