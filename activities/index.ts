import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { WrongStore } from '../protocol/errors';
import { WRONG_STORE, type Scoped } from '../protocol/steps';
import { callModel } from './model/call-model';
import { checkReply } from './turns/check-reply';
import { endTurn } from './turns/end-turn';
import { open } from './turns/open';
import type { Runtime } from './runtime';
import { decide, expire } from './tools/decide';
import { hasNotices, onChange } from './tools/on-change';
import { giveUp, runTool } from './tools/run-tool';
import { stage } from './tools/stage';

const OWN = { open, callModel, checkReply, stage, giveUp, decide, expire, endTurn, onChange };

export type OwnActivities = {
  [Name in keyof typeof OWN]: (request: Parameters<(typeof OWN)[Name]>[1]) => ReturnType<(typeof OWN)[Name]>;
};

type Activity = (runtime: Runtime, request: never) => Promise<object | void>;

const HEARTBEAT_MS = 500;
/** In a fleet, another worker may be on the right store. */
const WRONG_STORE_ATTEMPTS = 3;

/** Perdure's own activities, and as `default` every tool, so that each shows in history under its name. */
export function createActivities(runtime: Runtime): Record<string, (request: Scoped) => Promise<unknown>> {
  const bind = (activity: Activity) => async (request: Scoped) => {
    const context = Context.current();
    if (!request?.conversation)
      throw new Error(`This worker has no activity "${context.info.activityType}".`);
    const { id, store } = request.conversation;
    if (store && store !== runtime.store.id) {
      const { message } = new WrongStore(id, runtime.store.location);
      const nonRetryable = activity === open && context.info.attempt >= WRONG_STORE_ATTEMPTS;
      throw ApplicationFailure.create({ message, type: WRONG_STORE, nonRetryable });
    }

    // The SDK hides the API's pings, and a tool may be silent, so heartbeats come from a timer.
    const heartbeat = context.info.isLocal ? undefined : setInterval(() => context.heartbeat(), HEARTBEAT_MS);
    try {
      const result = await activity(runtime, request as never);
      return result && (await hasNotices(runtime, id)) ? { ...result, notify: true } : result;
    } finally {
      clearInterval(heartbeat);
    }
  };
  const own = Object.entries(OWN).map(([name, activity]) => [`perdure.${name}`, bind(activity)] as const);
  return { ...Object.fromEntries(own), default: bind(runTool) };
}
