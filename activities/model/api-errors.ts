import type { APIError } from '@anthropic-ai/sdk';
import { ApplicationFailure } from '@temporalio/common';
import { messageOf } from '../../protocol/errors';

/** What a 4xx says about the request's content, where there is something to do about it. */
export type Objection = 'tooLong' | 'container' | 'thinking' | 'content';

/** An error event in mid-stream has a type but no status. */
const PERMANENT_TYPES = [
  'invalid_request_error',
  'authentication_error',
  'billing_error',
  'permission_error',
  'not_found_error',
  'request_too_large',
];
const TRANSIENT_STATUSES = [408, 409, 429];
const SPEND_LIMITS = ['enforced_spend_limit_reached', 'contract_spend_limit_reached'];
const LONGEST_WAIT_MS = 60 * 60_000;

const ADVICE: Record<string, string> = {
  authentication_error: " Check the worker's ANTHROPIC_API_KEY.",
  not_found_error: " Check the agent's model.",
  connection_error: " Check the worker's network and ANTHROPIC_BASE_URL.",
};

// Errors are read by shape: a caller's client may come from another copy of the SDK.
const shapeOf = (error: unknown): Partial<APIError> => Object(error) as Partial<APIError>;

export function toFailure(error: unknown): ApplicationFailure {
  const { name, status, type: apiType, errorCode, headers } = shapeOf(error);
  if (name === 'CredentialsError') {
    const message = 'The worker has no Anthropic credentials. Set ANTHROPIC_API_KEY and start it again.';
    return ApplicationFailure.nonRetryable(message, 'authentication_error');
  }
  const broke = /^(APIConnection|AnthropicError)/.test(name ?? '');
  const type = apiType ?? (status ? 'api_error' : broke ? 'connection_error' : 'internal_error');
  const wait = retryAfterMs(headers);
  const hint = headers?.get('x-should-retry');
  const transient = status
    ? status >= 500 || TRANSIENT_STATUSES.includes(status)
    : !PERMANENT_TYPES.includes(type);
  const hopeless = SPEND_LIMITS.includes(errorCode ?? '') || (wait ?? 0) > LONGEST_WAIT_MS;
  return ApplicationFailure.create({
    type,
    message: messageOf(error) + (ADVICE[type] ?? ''),
    nonRetryable: hopeless || (hint ? hint === 'false' : !transient),
    nextRetryDelay: wait,
  });
}

export function objectionIn(error: unknown): Objection | undefined {
  const { status, type, message = '' } = shapeOf(error);
  if (status === 413 || (status === 400 && /prompt is too long/i.test(message))) return 'tooLong';
  if ((status === 400 || status === 404) && /container/i.test(message)) return 'container';
  if (status === 400 && /bound to a different conversation|invalid `?signature/i.test(message))
    return 'thinking';
  return status === 400 || type === 'invalid_request_error' ? 'content' : undefined;
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const after = headers?.get('retry-after') ?? '';
  const waits = [
    parseFloat(headers?.get('retry-after-ms') ?? ''),
    Number(after) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const wait = waits.find((ms) => ms > 0);
  return wait && Math.ceil(wait);
}
