import { rm } from 'node:fs/promises';
import { scratch } from './project';

export default () => rm(scratch(), { recursive: true, force: true });
