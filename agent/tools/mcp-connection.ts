import { Client, StreamableHTTPClientTransport, type Transport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { messageOf, SetupFailed } from '../../protocol/errors';

/** A program to run, which gets `env` and little else of the worker's environment; or a Streamable HTTP endpoint. */
export type McpServer =
  | { command: string; args?: string[]; env?: Record<string, string>; cwd?: string }
  | { url: string; headers?: Record<string, string> };

const PING_MS = 10_000;

/** One connection for all of a worker's conversations, made when it is needed and again if it breaks. */
export class McpConnection {
  private connecting?: Promise<Client>;

  constructor(private readonly server: McpServer) {}

  client(): Promise<Client> {
    if (this.connecting) return this.connecting;
    const forget = (): void => void (this.connecting === connecting && (this.connecting = undefined));
    const connecting: Promise<Client> = this.connect(forget);
    connecting.catch(forget);
    return (this.connecting = connecting);
  }

  /** An HTTP server that has restarted has forgotten the session, and nothing but a failed request says so. */
  async closeIfBroken(client: Client): Promise<void> {
    if ('url' in this.server) await client.ping({ timeout: PING_MS }).catch(() => client.close());
  }

  async close(): Promise<void> {
    await this.connecting?.then((client) => client.close()).catch(() => {});
  }

  private async connect(onClose: () => void): Promise<Client> {
    const { server } = this;
    const transport: Transport =
      'url' in server
        ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
        : new StdioClientTransport(server);
    const client = new Client({ name: 'perdure', version: '1' });
    client.onclose = onClose;
    await client.connect(transport).catch((cause) => {
      // A URL's path or query may hold a key.
      const where = 'url' in server ? new URL(server.url).origin : server.command;
      throw new SetupFailed(`Cannot reach the MCP server (${where}). ${messageOf(cause)}`, { cause });
    });
    return client;
  }
}
