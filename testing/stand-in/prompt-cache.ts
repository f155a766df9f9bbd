import { createHash } from 'node:crypto';
import type { BetaCacheControlEphemeral, BetaUsage } from '@anthropic-ai/sdk/resources/beta/messages';
import { toBlocks, type Block, type Content } from '../../protocol/content';
import type { Request } from '../../protocol/models';
import { tokensIn } from './compose';
import type { Round } from './reading';
import { canonical } from './signatures';

type Ttl = '5m' | '1h';
type Part = { type?: string | null; cache_control?: BetaCacheControlEphemeral | null };

/** The prompt up to and including one tool or block. */
interface Prefix {
  hash: string;
  tokens: number;
  /** For the look-back, to which a run of calls or of results is one position. */
  position: number;
  /** Set at a breakpoint. */
  ttl?: Ttl;
}

const LIFETIME_MS = { '5m': 5 * 60_000, '1h': 60 * 60_000 };
const LOOK_BACK = 20;
const FEWEST_TOKENS: [models: RegExp, tokens: number][] = [
  [/opus-4-6|haiku-4-5/, 4096],
  [/opus-4-7/, 2048],
  [/opus-4-8|sonnet-4-6|sonnet-5(?!-\d\b)/, 1024],
];

/** Bills a prompt by the documented rules of the API's prompt cache. */
export class PromptCache {
  private readonly entries = new Map<string, { ttl: Ttl; usedAt: number }>();

  use(request: Request, rounds: Round[]): Partial<BetaUsage> {
    const now = Date.now();
    const prefixes = prefixesOf(request, rounds);
    const fewest = FEWEST_TOKENS.find(([models]) => models.test(request.model))?.[1] ?? 512;
    const breakpoints = prefixes.filter(({ ttl, tokens }) => ttl && tokens >= fewest);

    let read = 0;
    for (const breakpoint of breakpoints) {
      const hit = prefixes.findLast(({ hash, tokens, position }) => {
        const entry = this.entries.get(hash);
        const inReach = tokens <= breakpoint.tokens && breakpoint.position - position < LOOK_BACK;
        return inReach && entry && now - entry.usedAt < LIFETIME_MS[entry.ttl];
      });
      if (!hit) continue;
      this.entries.get(hit.hash)!.usedAt = now;
      read = Math.max(read, hit.tokens);
    }

    const written = breakpoints.filter(({ tokens }) => tokens > read);
    for (const { hash, ttl } of written) this.entries.set(hash, { ttl: ttl!, usedAt: now });
    const endOfHour = written.findLast(({ ttl }) => ttl === '1h')?.tokens ?? read;
    const end = written.at(-1)?.tokens ?? read;
    return {
      input_tokens: (prefixes.at(-1)?.tokens ?? 0) - end,
      cache_read_input_tokens: read,
      cache_creation_input_tokens: end - read,
      cache_creation: {
        ephemeral_1h_input_tokens: endOfHour - read,
        ephemeral_5m_input_tokens: end - endOfHour,
      },
    };
  }
}

function prefixesOf(request: Request, rounds: Round[]): Prefix[] {
  const hash = createHash('sha256');
  const prefixes: Prefix[] = [];
  let [tokens, position] = [0, 0];
  let lastCacheable: Prefix | undefined;
  for (const { settings, parts } of sectionsOf(request, rounds)) {
    hash.update(canonical(settings));
    for (const [index, part] of parts.entries()) {
      const [text, type] = [canonical(part), part.type ?? ''];
      tokens += tokensIn(text.length);
      if (!/^tool_(use|result)$/.test(type) || parts[index - 1]?.type !== type) position++;
      prefixes.push({ hash: hash.update(text).copy().digest('hex'), tokens, position, ttl: ttlOf(part) });
      if (!type.endsWith('thinking')) lastCacheable = prefixes.at(-1);
    }
  }
  if (lastCacheable) lastCacheable.ttl ??= ttlOf(request);
  return prefixes;
}

const ttlOf = ({ cache_control: mark }: Part): Ttl | undefined => (mark ? (mark.ttl ?? '5m') : undefined);

/** The prompt in the cache's order. A change in a section's settings voids it and all that follows. */
function sectionsOf(request: Request, rounds: Round[]): { settings: unknown; parts: Part[] }[] {
  const { model, system = [], speed, tool_choice, thinking, output_config } = request;
  const tools = (request.tools ?? []).filter((tool) => !('defer_loading' in tool && tool.defer_loading));
  const searches = tools.filter(({ type }) => type?.startsWith('web_search_'));
  const blocks = rounds.flatMap((round) => round.blocks).flatMap(withInner);
  const cites = blocks.some((block) => block.type === 'document' && block.citations?.enabled);
  const hasImages = blocks.some(({ type }) => type === 'image');
  return [
    { settings: model, parts: tools.filter((tool) => !searches.includes(tool)) },
    { settings: { speed, cites }, parts: [...searches, ...toBlocks(system)] },
    { settings: { tool_choice, thinking, effort: output_config?.effort, hasImages }, parts: [] },
    ...rounds.map(({ role, blocks }) => ({ settings: role, parts: blocks })),
  ];
}

const withInner = (block: Block): Block[] =>
  block.type === 'tool_result' ? [block, ...toBlocks((block.content ?? []) as Content)] : [block];
