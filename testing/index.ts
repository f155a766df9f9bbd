export { startTestEnvironment, type TestEnvironment, type TestEnvironmentOptions } from './environment';
export { apiError, callTool, callTools, refuse, say, think } from './stand-in/script';
export type { Recording, Responder, Scripted, ScriptedError, ScriptedMessage } from './stand-in/script';
export {
  STAND_IN_KEY,
  startStandIn,
  type Received,
  type StandIn,
  type StandInOptions,
} from './stand-in/server';
export { lastToolResults, lastUserText } from './stand-in/reading';
export type { Request } from '../protocol/models';
