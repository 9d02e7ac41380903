import type { IncomingMessage, ServerResponse } from 'node:http';
import { defer } from '../../common/promises.js';
import type { Logger } from '../log.js';
import { type Access, type Exchange, HttpError } from './exchange.js';

/** What may wait for a client, on top of the kernel's buffers. */
const MOST_UNREAD_BYTES = 2 ** 20;

/** The router emits this on a response when its route has returned. */
export const HANDLED = Symbol('handled');

/** A response that stays open. Its head goes out with the first write, or when the route returns. Until then it may throw. */
export interface Stream {
  /** Sends one HTTP chunk. False if the stream is closed, or has just been for not being read. */
  write(chunk: string | Uint8Array): boolean;
  /** Sends what is left, and closes it. */
  end(): void;
  /** Resolves once it is closed, by either side. */
  readonly closed: Promise<void>;
}

export interface StreamLimits {
  readonly maxStreams: number;
  /** How long a write may wait for the client, in milliseconds. */
  readonly clientTimeout: number;
}

export function dropSlowReader({ url, socket }: IncomingMessage, log: Logger): void {
  log.warn('dropped a client that stopped reading', { path: url?.split('?')[0] });
  socket.destroy();
}

/** Streams that read and streams that control are counted apart, so that viewers cannot lock a scheduler out. */
export class Streams {
  readonly #open: Record<Access, Set<ServerResponse>> = { read: new Set(), control: new Set() };
  readonly #limits: StreamLimits;
  readonly #log: Logger;

  constructor(limits: StreamLimits, log: Logger) {
    this.#limits = limits;
    this.#log = log;
  }

  open(exchange: Exchange, headers: Record<string, string>): Stream {
    const { request, response, access } = exchange;
    const { maxStreams, clientTimeout } = this.#limits;
    const open = this.#open[access];
    if (open.size >= maxStreams) {
      throw new HttpError(429, `Too many streams are open: the limit is ${maxStreams} (--max-streams).`, {
        'Retry-After': '5',
      });
    }
    const closed = defer<void>();
    let stall: NodeJS.Timeout | undefined;
    const unstall = () => {
      clearTimeout(stall);
      stall = undefined;
    };
    const release = () => {
      unstall();
      open.delete(response);
      request.socket.off('close', release);
      closed.resolve();
    };
    const drop = () => {
      dropSlowReader(request, this.#log);
      release();
    };
    const watchForStall = () => {
      stall ??= setTimeout(drop, clientTimeout).unref();
    };
    const isOpen = () => open.has(response) && !response.writableEnded;

    const begun = () => (response.headersSent ? response : response.writeHead(200, headers));

    open.add(response);
    response.once('close', release).on('drain', unstall);
    response.once(HANDLED, () => response.headersSent || begun().flushHeaders());
    // A response that is queued behind another hears nothing of its socket's end.
    request.socket.once('close', release);
    if (request.socket.destroyed) release();
    return {
      write(chunk) {
        // Writes of one turn are sent together, so only what has outlasted a turn shows a slow reader.
        if (isOpen() && response.writableLength > MOST_UNREAD_BYTES && !response.writableCorked) drop();
        if (!isOpen()) return false;
        if (!begun().write(chunk)) watchForStall();
        return true;
      },
      end() {
        if (!isOpen()) return;
        begun().end();
        watchForStall();
      },
      closed: closed.promise,
    };
  }
}
