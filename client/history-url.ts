import { SetupFailed } from '../protocol/errors';
import { WORKFLOW_ID_PREFIX } from '../protocol/wire';
import { isThisHost } from '../store/location';

const CLOUD = /\.(tmprl\.cloud|api\.temporal\.io)(:\d+)?$/;

/** Where Temporal's web UI is. Its development server has one 1000 ports above its own. */
export function uiUrlOf(
  address: string,
  given: string | undefined = process.env.PERDURE_UI_URL,
): string | undefined {
  if (given) {
    if (/^https?:\/\//.test(given) && URL.canParse(given)) return new URL(given).href.replace(/\/+$/, '');
    throw new SetupFailed("PERDURE_UI_URL must be the http:// or https:// address of Temporal's web UI.");
  }
  if (CLOUD.test(address)) return 'https://cloud.temporal.io';
  const [, host, port = '7233'] = /^(.*?)(?::(\d+))?$/.exec(address)!;
  return isThisHost(address) ? `http://${host}:${Number(port) + 1000}` : undefined;
}

/** The web UI opens the latest run. */
export const historyUrl = (uiUrl: string, namespace: string, conversationId: string): string =>
  `${uiUrl}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(WORKFLOW_ID_PREFIX + conversationId)}`;
