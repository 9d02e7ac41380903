import type { IncomingMessage, ServerResponse } from 'node:http';
import { Unwritable } from '../../broker/runtime/unwritable.js';
import { codeOf, isShortage } from '../../common/errors.js';

/** `control` can run code or change something. It needs the socket, or a credential. */
export type Access = 'read' | 'control';

/** One request and its response. */
export interface Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly query: URLSearchParams;
  /** What its route needs. */
  readonly access: Access;
  /** Throws 401 or 403 unless the client has this access. */
  demand(access: Access): void;
}

export interface Route {
  /** A GET route also answers HEAD. Any other method gets 405. */
  readonly method: 'GET' | 'POST';
  readonly path: string;
  readonly access: Access;
  /** It always answers with a stream, so it does not answer HEAD. */
  readonly stream?: boolean;
  /** An HttpError that it throws is the reply. INVALID_ARGUMENT is 400, a fault that may pass 503, and any other 500. */
  handle(exchange: Exchange): void | Promise<void>;
}

/** Its message is the body of the reply, as plain text. */
export class HttpError extends Error {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | string[]>>;

  constructor(status: number, message: string, headers: HttpError['headers'] = {}) {
    super(message);
    this.status = status;
    this.headers = headers;
  }
}

/** Whether the same request may succeed later: the broker's state cannot be written, or something has run out. */
export function mayPass(error: unknown): boolean {
  if (error instanceof Unwritable || isShortage(error) || ['ENOSPC', 'EDQUOT'].includes(codeOf(error) ?? ''))
    return true;
  return error instanceof Error && mayPass(error.cause);
}

export function send(
  response: ServerResponse,
  status: number,
  body: string | Buffer = '',
  headers: HttpError['headers'] = {},
): void {
  response.writeHead(status, { ...headers, 'Content-Length': Buffer.byteLength(body) }).end(body);
}

export function sendJson(response: ServerResponse, value: unknown, status = 200): void {
  send(response, status, JSON.stringify(value), { 'Content-Type': 'application/json' });
}

/** Throws 406 if the request's `Accept` rules JSON out. The most specific range that matches decides. */
export function requireAcceptsJson({ headers: { accept } }: IncomingMessage): void {
  if (!accept) return;
  const ranges = accept.toLowerCase().replaceAll(/\s/g, '').split(',');
  const [match] = ['application/json', 'application/*', '*/*'].flatMap((type) =>
    ranges.filter((range) => range.split(';')[0] === type),
  );
  if (match && !/;q=0(\.0*)?(;|$)/.test(match)) return;
  throw new HttpError(406, 'Replies are JSON, and Accept rules that out. Send Accept: application/json.');
}
