import { setFlagsFromString } from 'node:v8';
import { cleanUp } from './clean-up';

// Each test's workflow thread ends before optimising its code would pay. The flag is Node 20's.
if (process.version.startsWith('v20.')) setFlagsFromString('--interrupt-budget=1500000');

afterEach(cleanUp);
