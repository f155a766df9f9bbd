import { mcpContent } from '@anthropic-ai/sdk/helpers/beta/mcp';
import type { CallToolResult, Tool as McpTool } from '@modelcontextprotocol/client';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/client/validators/ajv';
import { z } from 'zod';
import { textOf, type Block } from '../../protocol/content';
import { InvalidDefinition, messageOf } from '../../protocol/errors';
import type { Effect } from '../../protocol/steps';
import { NotApplied, ToolError } from '../errors';
import { defineTool, type Tool } from '../tool';
import { validate } from '../validate';
import { checkOptions, type CommonOptions } from './common';
import { McpConnection, type McpServer } from './mcp-connection';

export type { McpServer };

type PerTool<Context> = CommonOptions<z.ZodType<Record<string, unknown>>, Context> & { effect?: Effect };

export interface McpOptions<Context = unknown> extends PerTool<Context> {
  /** Settings for single tools, by the server's names for them. */
  tools?: Record<string, PerTool<Context>>;
  /** Offer Claude only these. */
  only?: string[];
  /** Put before each name, to keep two servers apart. */
  prefix?: string;
}

const strings = z.record(z.string(), z.string());
const stdio = z.strictObject({
  command: z.string(),
  args: z.array(z.string()).optional(),
  env: strings.optional(),
  cwd: z.string().optional(),
});
const http = z.strictObject({ url: z.url(), headers: strings.optional() });
const effect = z.string().optional();
/** The tool's own time-out comes first, through its signal. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

/** The tools of an MCP server. Each is a write unless the options say otherwise: the server's hints are not trusted. */
export async function mcpTools<Context = unknown>(
  server: McpServer,
  options: McpOptions<Context> = {},
): Promise<Tool<Context>[]> {
  validate('The server given to mcpTools()', 'url' in Object(server) ? http : stdio, server);
  checkOptions('mcpTools', options, {
    effect,
    tools: z.looseObject({}).optional(),
    only: z.array(z.string()).optional(),
    prefix: z.string().optional(),
  });
  const { tools: perTool = {}, only, prefix = '', ...common } = options;
  for (const settings of Object.values(perTool)) checkOptions('mcpTools', settings, { effect });

  const connection = new McpConnection(server);
  const { tools } = await connection
    .client()
    .then((client) => client.listTools())
    .finally(() => connection.close());
  const unknown = [...Object.keys(perTool), ...(only ?? [])].find(
    (name) => !tools.some((tool) => tool.name === name),
  );
  if (unknown) {
    throw new InvalidDefinition(
      `The MCP server has no tool named ${unknown}. It has: ${tools.map(({ name }) => name).join(', ')}.`,
    );
  }

  const validator = new AjvJsonSchemaValidator();
  const inputOf = ({ inputSchema }: McpTool): z.ZodType<Record<string, unknown>> => {
    const check = validator.getValidator(inputSchema as Parameters<typeof validator.getValidator>[0]);
    return z.looseObject({}).superRefine((value, issues) => {
      const { errorMessage } = check(value);
      if (errorMessage) issues.addIssue(errorMessage);
    });
  };

  return tools
    .filter(({ name }) => only?.includes(name) ?? true)
    .map((tool) =>
      defineTool<z.ZodType<Record<string, unknown>>, Context>({
        effect: 'write',
        ...common,
        ...perTool[tool.name],
        name: (prefix + tool.name).replace(/[^\w-]/g, '_').slice(0, 128),
        description: tool.description ?? '',
        input: inputOf(tool),
        params: { input_schema: { ...tool.inputSchema, $schema: undefined } },
        async run(input, { signal }) {
          const client = await connection
            .client()
            .catch((error) => Promise.reject(new NotApplied(messageOf(error))));
          const result = await client
            .callTool({ name: tool.name, arguments: input }, { signal, timeout: NO_TIMEOUT_MS })
            .catch(async (error) => {
              if (!signal.aborted) await connection.closeIfBroken(client);
              throw error;
            });
          const blocks = blocksOf(result);
          if (result.isError) throw new ToolError(textOf(blocks) || 'The MCP server reported an error.');
          return blocks.length > 0 ? blocks : result.structuredContent;
        },
        close: () => connection.close(),
      }),
    );
}

const blocksOf = ({ content }: CallToolResult): Block[] =>
  content.map((part) => {
    try {
      return { ...mcpContent(part) };
    } catch {
      return {
        type: 'text',
        text:
          part.type === 'resource_link'
            ? `${part.name}: ${part.uri}`
            : `[${part.type}, which Claude cannot be shown]`,
      };
    }
  });
