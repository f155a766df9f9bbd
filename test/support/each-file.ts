import { cleanUp } from './clean-up';

afterEach(cleanUp);
