// perdure dev examples/on-call/agents.ts
// perdure start on-call 'Checkout is timing out.'
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { onCall } from './on-call';

// A copy of the sample service, so that the example's own files stay as they are.
const { ON_CALL_WORKSPACE: workspace = 'on-call-workspace' } = process.env;
cpSync(join(__dirname, 'service'), workspace, { recursive: true, force: false });

export default onCall(workspace);
