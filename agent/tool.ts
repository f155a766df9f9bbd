import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import type { BetaTool, BetaToolUnion } from '@anthropic-ai/sdk/resources/beta/messages';
import { z } from 'zod';
import type { Preview } from '../protocol/change';
import type { Block } from '../protocol/content';
import { InvalidDefinition } from '../protocol/errors';
import type { Effect } from '../protocol/steps';
import { callback, duration, retry, toJsonSchema, validate, zodSchema } from './validate';
import type { Duration, Retry } from './validate';

export type MaybePromise<T> = T | Promise<T>;

export interface ToolResult {
  tool: string;
  input: unknown;
  content: Block[];
  /** The text blocks of `content`. For a tool that returned an object, that is its JSON. */
  text: string;
  isError: boolean;
}

/** The second argument of every tool callback. */
export interface ToolCall<Context = unknown> {
  context: Context;
  conversationId: string;
  /** The same on every attempt at this call, and on no other call. */
  idempotencyKey: string;
  /** Aborts when the call times out or its worker stops. */
  signal: AbortSignal;
  approvedBy?: string;
  /** What the conversation's tools have returned so far, oldest first. */
  toolResults(): Promise<ToolResult[]>;
}

export interface Approval<Input = unknown, Context = unknown> {
  /** Whether this call needs a person. A throw means that it does. */
  when?(input: Input, call: ToolCall<Context>): MaybePromise<boolean>;
  /** What the approver sees. If `changes` is different by the time of applying, they are asked again. */
  preview?(
    input: Input,
    call: ToolCall<Context>,
  ): MaybePromise<Omit<Preview, 'changes'> & Partial<Pick<Preview, 'changes'>>>;
  /** Defaults to 7 days. */
  expiresAfter?: Duration | 'never';
}

export interface ToolDefinition<Schema extends z.ZodType = z.ZodType, Context = unknown> {
  name: string;
  description: string;
  input: Schema;
  effect: Effect;
  /** Throws `Blocked` to stop a call. Runs before staging and again before `run`. */
  guard?(input: z.output<Schema>, call: ToolCall<Context>): unknown;
  /** Writes ask and reads do not, unless this says otherwise. */
  approval?: boolean | Approval<z.output<Schema>, Context>;
  run(input: z.output<Schema>, call: ToolCall<Context>): unknown;
  /** For one attempt. Defaults to 5 minutes. */
  timeout?: Duration;
  /** Defaults to 3 attempts. */
  retry?: Retry;
  strict?: boolean;
  /** More of Anthropic's own tool fields. A `type` such as `memory_20250818` replaces the schema that is sent. */
  params?: Omit<Partial<BetaTool>, 'type' | 'name'> & { type?: string; [field: string]: unknown };
}

export interface Tool<Context = unknown> extends ToolDefinition<z.ZodType, Context> {
  /** The tool as Claude is told of it. */
  declaration: BetaToolUnion;
}

const approval = z.strictObject({
  when: callback.optional(),
  preview: callback.optional(),
  expiresAfter: z.union([z.literal('never'), duration('10 years')]).optional(),
});

const toolDefinition = z.strictObject({
  name: z.string().regex(/^[\w-]{1,128}$/, 'expected 1 to 128 letters, digits, "_" or "-"'),
  description: z.string(),
  input: zodSchema,
  effect: z.enum(['read', 'idempotent-write', 'write']),
  guard: callback.optional(),
  // Not a union, whose error would not say which field is wrong.
  approval: z.preprocess((value) => (typeof value === 'boolean' ? {} : value), approval).optional(),
  run: callback,
  timeout: duration('24 days').optional(),
  retry: retry.optional(),
  strict: z.boolean().optional(),
  params: z.looseObject({}).optional(),
});

export function defineTool<Schema extends z.ZodType, Context = unknown>(
  definition: ToolDefinition<Schema, Context>,
): Tool<Context> {
  validate(`Tool "${definition?.name}"`, toolDefinition, definition);
  return { ...definition, declaration: declare(definition) };
}

function declare({ name, description, input, strict, params }: ToolDefinition): BetaToolUnion {
  if (params?.type && params.type !== 'custom') return { name, ...params } as BetaToolUnion;
  const what = `The input of tool "${name}"`;
  const schema = toJsonSchema(what, input, strict ? transformJSONSchema : undefined);
  if (schema.type !== 'object') throw new InvalidDefinition(`${what} must be a z.object().`);
  return { name, description, input_schema: schema, ...(strict && { strict }), ...params } as BetaTool;
}

/** The tool's approval rule, if it has one. */
export function approvalOf({ approval, effect }: Tool): Approval | undefined {
  if (typeof approval === 'object') return approval;
  return (approval ?? effect !== 'read') ? {} : undefined;
}
