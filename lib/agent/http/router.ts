import type { IncomingMessage, ServerResponse } from 'node:http';
import { codeOf, messageOf } from '../../common/errors.js';
import { didYouMean } from '../../common/suggest.js';
import type { Logger } from '../log.js';
import { checkOrigin, PROTECTIVE_HEADERS } from './browser-guard.js';
import { type Access, HttpError, mayPass, type Route, send } from './exchange.js';
import { dropSlowReader, HANDLED } from './streams.js';

const LINGER_MS = 2000;
const LONGEST_ERROR = 2000;
const STOPPING = 'The agent is stopping. Its containers run on.';
const TRY_AGAIN = { 'Retry-After': '1' };

/** What differs between TCP and the socket. */
export interface Gate {
  /** Each throws an HttpError. */
  admit(request: IncomingMessage): void;
  demand(request: IncomingMessage, access: Access): void;
}

function asHttpError(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  if (codeOf(error) === 'CLOSED') return new HttpError(503, STOPPING, TRY_AGAIN);
  if (mayPass(error)) return new HttpError(503, messageOf(error), TRY_AGAIN);
  return new HttpError(codeOf(error) === 'INVALID_ARGUMENT' ? 400 : 500, messageOf(error));
}

export function splitTarget(target: string): { path: string; query: URLSearchParams } {
  const [, path = '', query = ''] = /^([^?]*)\??(.*)$/.exec(target) ?? [];
  try {
    return { path: decodeURIComponent(path).replace(/(?<=.)\/$/, ''), query: new URLSearchParams(query) };
  } catch {
    throw new HttpError(400, 'The path has a malformed % escape.');
  }
}

/**
 * Answers a client that is still sending. Ending the response can close the connection, and the client would then get
 * a reset in place of the answer. So the rest of its request is discarded first, for a while.
 */
function sendEarly(
  response: ServerResponse,
  status: number,
  text: string,
  headers: HttpError['headers'],
): void {
  const { req: request } = response;
  response.writeHead(status, { ...headers, 'Content-Length': Buffer.byteLength(text) }).write(text);
  const linger = setTimeout(() => response.writableFinished || request.socket.destroy(), LINGER_MS).unref();
  request.once('end', () => response.end(() => clearTimeout(linger))).resume();
}

const methodsOf = ({ method, stream }: Route) => (method === 'GET' && !stream ? ['GET', 'HEAD'] : [method]);

export class Router {
  readonly #log: Logger;
  readonly #clientTimeoutMs: number;
  #routes: readonly Route[] = [];
  /** Why every request gets 503. */
  #unavailable: string | undefined = 'The agent is recovering its containers. Try again shortly.';

  constructor(log: Logger, clientTimeoutMs: number) {
    this.#log = log;
    this.#clientTimeoutMs = clientTimeoutMs;
  }

  serve(routes: readonly Route[]): void {
    this.#routes = routes;
    this.#unavailable = undefined;
  }

  close(): void {
    this.#unavailable = STOPPING;
  }

  async dispatch(request: IncomingMessage, response: ServerResponse, gate: Gate): Promise<void> {
    for (const [name, value] of Object.entries(PROTECTIVE_HEADERS)) response.setHeader(name, value);
    try {
      gate.admit(request);
      checkOrigin(request);
      if (this.#unavailable) throw new HttpError(503, this.#unavailable, TRY_AGAIN);
      const { path, query } = splitTarget(request.url ?? '');
      const route = this.#find(request.method ?? '', path);
      const demand = (access: Access) => gate.demand(request, access);
      // A probe has no credential, and learns nothing here.
      if (path !== '/health') demand(route.access);
      await route.handle({ request, response, query, access: route.access, demand });
      response.emit(HANDLED);
    } catch (error) {
      this.#refuse(request, response, error);
    }
    if (response.writableEnded && !response.writableFinished) this.#dropIfUnread(request, response);
  }

  #find(method: string, path: string): Route {
    const routes = this.#routes.filter((route) => route.path === path);
    const route = routes.find((each) => methodsOf(each).includes(method));
    if (route) return route;
    const allowed = routes.flatMap(methodsOf).join(', ');
    if (allowed) throw new HttpError(405, `${path} takes ${allowed}, not ${method}.`, { Allow: allowed });
    const hint = didYouMean(
      path.slice(0, 64),
      this.#routes.map((each) => each.path),
    );
    throw new HttpError(404, `There is no such route.${hint}`);
  }

  #refuse(request: IncomingMessage, response: ServerResponse, error: unknown): void {
    const { status, message, headers } = asHttpError(error);
    const fields = { method: request.method, path: request.url?.split('?')[0], status };
    if (status === 500 || mayPass(error)) this.#log.error('request failed', { ...fields, error: message });
    else this.#log.debug('request refused', fields);
    if (response.headersSent) return void request.socket.destroy();
    const text = `${message.length > LONGEST_ERROR ? `${message.slice(0, LONGEST_ERROR)}...` : message}\n`;
    const allHeaders = { ...headers, 'Content-Type': 'text/plain; charset=utf-8' };
    if (request.complete) send(response, status, text, allHeaders);
    else sendEarly(response, status, text, allHeaders);
  }

  /** A socket's timer starts again whenever the client takes some bytes. */
  #dropIfUnread(request: IncomingMessage, response: ServerResponse): void {
    response.setTimeout(this.#clientTimeoutMs, () => {
      if (response.writableFinished) request.socket.destroy();
      else dropSlowReader(request, this.#log);
    });
  }
}
