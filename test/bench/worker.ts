import { once } from 'node:events';
import { join } from 'node:path';
import type { Perdure } from 'perdure/client';
import type { Rig } from '../support/rig';

/** A `perdure worker` process that can say what it has used. */
export async function startWorker(rig: Rig, env: Record<string, string> = {}) {
  const probe = `--require ${JSON.stringify(join(__dirname, 'probe.js'))}`;
  const NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} ${probe}`;
  const child = await rig.startWorker({ env: { ...env, NODE_OPTIONS }, ipc: true });
  if (!child) throw new Error('The worker did not start. Set TEST_LOG=1 to see why.');
  return {
    kill: () => child.kill('SIGKILL'),
    async usage(): Promise<{ megabytes: number; peakMegabytes: number; cpuMs: number }> {
      child.send('usage');
      return (await once(child, 'message'))[0];
    },
  };
}

export async function converse({ perdure }: { perdure: Perdure }, message: string, agent = 'agent') {
  const result = await (await perdure.start(agent, message)).result();
  if (result.outcome !== 'completed') throw new Error(JSON.stringify(result));
  return result;
}
