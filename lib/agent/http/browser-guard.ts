// A page on any site can make the operator's browser send requests to loopback.
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { HttpError } from './exchange.js';

/** No other site may embed a reply, as a script, an image or a frame. */
export const PROTECTIVE_HEADERS = {
  'X-Content-Type-Options': 'nosniff',
  'X-Frame-Options': 'DENY',
  'Cross-Origin-Resource-Policy': 'same-origin',
  'Cache-Control': 'no-store',
};

/** Without its port, brackets or final dot. */
export function hostNameOf(host: string): string {
  const [, bracketed, plain] = /^(?:\[(.*)\]|([^:]*?)\.?)(?::\d*)?$/.exec(host.toLowerCase()) ?? [];
  return bracketed ?? plain ?? '';
}

/** A site can point its own DNS name at our address and so share our origin. It cannot with an IP address. */
export function checkHost({ headers: { host } }: IncomingMessage, allowed: readonly string[]): void {
  if (host === undefined) return;
  const name = hostNameOf(host);
  const matches = (pattern: string) =>
    pattern === name || (pattern.startsWith('*.') && name.endsWith(pattern.slice(1)));
  if (isIP(name) || allowed.some(matches)) return;
  throw new HttpError(
    403,
    `The Host "${name}" is not one of this agent's names. Use its IP address, or add the name to --allowed-hosts.`,
  );
}

/** Following a link to the agent is allowed: the site that holds the link cannot read the reply. */
export function checkOrigin({ method, headers }: IncomingMessage): void {
  const { origin, host, 'sec-fetch-site': site = 'none', 'sec-fetch-dest': destination } = headers;
  const isOwnOrigin = origin === undefined || origin.replace(/^https?:\/\//, '') === host?.toLowerCase();
  const isLink = method === 'GET' && destination === 'document';
  if (isOwnOrigin && (site === 'none' || site === 'same-origin' || isLink)) return;
  throw new HttpError(403, 'Requests from a page of another origin are refused.');
}
