import type { ChangeStatus } from './change';
import type { Outcome } from './turn';

/** Progress within a turn. Events can be dropped, and no outcome depends on them. */
export type Progress =
  | { type: 'text'; step: number; attempt: number; text: string }
  /** The text that this step has streamed so far is void. */
  | { type: 'reset'; step: number; attempt: number; reason: string }
  | { type: 'tool_call'; tool: string; input: unknown }
  | { type: 'tool_result'; tool: string; isError: boolean }
  | { type: 'change'; changeId: string; status: ChangeStatus }
  | { type: 'end'; outcome: Outcome };

/** `seq` grows within a conversation; pass it as `after` to resume. */
export type LiveEvent = Progress & { seq: number; turnId: string };
