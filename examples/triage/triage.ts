import type { TurnResult } from 'perdure/workflow';
import type { Labels } from './agents';
import { CAREFUL, mostCostUsd, QUICK, type Pass } from './budget';

export interface Triaged {
  /** The best that a model gave, if one gave any. */
  labels?: Labels;
  /** Why a person has to look. */
  needsPerson?: string;
  models: string[];
  costUsd: number;
}

export type Ask = (
  pass: Pass,
) => Promise<Pick<TurnResult<Labels>, 'outcome' | 'output' | 'error' | 'costUsd'>>;

/** The cheap model first. The strong one only if that is unsure or gives nothing usable, and the ceiling allows. */
export async function triage(text: string, ceilingUsd: number, ask: Ask): Promise<Triaged> {
  const result: Triaged = { models: [], costUsd: 0 };
  if (!text.trim()) return { ...result, needsPerson: 'The ticket is empty.' };

  for (const pass of [QUICK, CAREFUL]) {
    const most = mostCostUsd(pass, text);
    if (result.costUsd + most > ceilingUsd) {
      return { ...result, needsPerson: `${pass.model} could pass the ceiling.` };
    }
    const { outcome, output, error, costUsd } = await ask(pass);
    result.models.push(pass.model);
    result.costUsd += costUsd ?? most;
    result.labels = output ?? result.labels;
    if (result.labels?.sure) return result;
    // An outage or a bad key is no reason to pay for a stronger model.
    if (outcome === 'failed') return { ...result, needsPerson: error?.message ?? 'The call failed.' };
  }
  return { ...result, needsPerson: 'No model was sure.' };
}
