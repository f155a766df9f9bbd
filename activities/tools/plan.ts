import { rulesFor, type Tool } from '../../agent/tool';
import { toMs, toRetryPolicy } from '../../agent/validate';
import { glimpse, type ToolUse } from '../../protocol/content';
import type { Effect, PlannedCall } from '../../protocol/steps';

const EFFECTS: Effect[] = ['read', 'idempotent-write', 'write'];
/** Shared by a step's calls, so that a great many still fit in one payload. */
const INPUT_CHARACTERS = 100_000;

export function planCall(tool: Tool, use: ToolUse, at: PlannedCall['at'], callsInStep: number): PlannedCall {
  const { effect, approval } = rulesFor(tool, use.input);
  return {
    at,
    tool: tool.name,
    input: glimpse(use.input, Math.min(1000, Math.floor(INPUT_CHARACTERS / callsInStep))),
    effect,
    chained: use.toolset_name ? true : undefined,
    local: tool.local || undefined,
    asks: !approval ? 'never' : approval.when ? 'sometimes' : 'always',
    timeoutMs: toMs(tool.timeout ?? (tool.local ? '5s' : '5m')),
    retry: tool.retry && toRetryPolicy(tool.retry),
  };
}

export const stricter = (a: Effect, b: Effect): Effect => (EFFECTS.indexOf(a) > EFFECTS.indexOf(b) ? a : b);
