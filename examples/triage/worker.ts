// npx jiti examples/triage/worker.ts
// temporal workflow start --type triageBacklog --task-queue perdure --workflow-id triage-backlog
import { join } from 'node:path';
import { createWorker } from 'perdure/worker';
import agents from './agents';
import { CAREFUL, QUICK } from './budget';
import { Tickets } from './tickets';

const { activities } = new Tickets(process.env.TRIAGE_DATABASE ?? 'tickets.db');

void createWorker({
  agents,
  prices: { [QUICK.model]: QUICK.price, [CAREFUL.model]: CAREFUL.price },
  temporal: { workflowsPath: join(__dirname, 'workflows.ts'), activities },
}).then((worker) => worker.run());
