import type { Perdure } from 'perdure/client';
import { createConsole, type ConsoleOptions } from 'perdure/console';
import { serveOnLoopback } from './browser';
import { afterThisTest } from './clean-up';

export const SECRETS = {
  ops: 'secret-of-the-ops-team',
  bot: 'secret-of-the-chat-bot',
  admin: 'secret-of-the-admin',
};

const tokens = [
  { name: 'ops', can: ['chat', 'approve'], secret: SECRETS.ops },
  { name: 'bot', can: ['chat'], secret: SECRETS.bot },
  { name: 'admin', can: ['chat', 'manage'], secret: SECRETS.admin },
] as const;

/** A console for one test, and a way to call its API as one of its token holders. */
export async function consoleFor(
  perdure: Perdure,
  options: Partial<ConsoleOptions> = { tokens: [...tokens] },
) {
  const server = await serveOnLoopback(createConsole({ perdure, ...options }).listener);
  afterThisTest(server.close);
  const request = (route: string, body?: unknown, { as = 'ops', headers = {}, ...init }: any = {}) => {
    const [method, path] = route.split(' ');
    return fetch(`${server.url}/api${path}`, {
      method,
      body: JSON.stringify(body),
      headers: {
        ...(as && { authorization: `Bearer ${SECRETS[as as 'ops'] ?? as}` }),
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
      ...init,
    });
  };
  const http = async (...args: Parameters<typeof request>) => {
    const response = await request(...args);
    return { status: response.status, body: (await response.json()) as any };
  };
  return { ...server, request, http };
}
