import { noopMetricMeter, type MetricMeter } from '@temporalio/common';
import type { Store } from '../store/store';

const EVERY_MS = 5000;
const STATUSES = ['pending', 'uncertain'] as const;

/** Reports what waits for a person, for as long as a worker runs. Returns a way to stop. */
export function gaugeInbox(meter: MetricMeter, store: Store, agents: string[]): () => Promise<void> {
  if (meter === noopMetricMeter) return () => Promise.resolve();
  const count = meter.createGauge('perdure_changes', 'int', undefined, 'Changes that need a person');
  const age = meter.createGauge('perdure_oldest_change_age_seconds', 'int', undefined, 'Age of the oldest');

  const measure = async (): Promise<void> => {
    const groups = await store.changes.tally([...STATUSES]);
    for (const labels of agents.flatMap((agent) => STATUSES.map((status) => ({ agent, status })))) {
      const group = groups.find(({ agent, status }) => agent === labels.agent && status === labels.status);
      count.set(group?.count ?? 0, labels);
      age.set(group ? Math.max(0, Math.round((Date.now() - Date.parse(group.oldest)) / 1000)) : 0, labels);
    }
  };

  let timer: NodeJS.Timeout;
  let measuring: Promise<void>;
  const repeat = (): void => {
    // While the store is away the last figures stand.
    measuring = measure()
      .catch(() => {})
      .then(() => void (timer = setTimeout(repeat, EVERY_MS)));
  };
  repeat();
  return () => measuring.then(() => clearTimeout(timer));
}
