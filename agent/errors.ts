/** Thrown by a guard to stop a call. Claude is told the message. */
export class Blocked extends Error {
  override readonly name = 'Blocked';
}

/** Thrown by a write to say that nothing happened, so it may be tried again. */
export class NotApplied extends Error {
  override readonly name = 'NotApplied';
}

/** Thrown by a tool to say that nothing happened and a retry would not help. Claude is told the message. */
export class ToolError extends Error {
  override readonly name = 'ToolError';
}
