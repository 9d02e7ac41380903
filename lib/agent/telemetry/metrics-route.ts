import type { IncomingMessage } from 'node:http';
import { promisify } from 'node:util';
import { constants, gzip } from 'node:zlib';
import type { Collector, Snapshot } from '../../collector/collector.js';
import type { Family } from '../../export/families.js';
import { prometheusFamilies } from '../../export/prometheus/families.js';
import { PROCESS_COST } from '../../export/prometheus/health.js';
import { CONTENT_TYPE, PageWriter } from '../../export/prometheus/text.js';
import { type Exchange, send } from '../http/exchange.js';
import { dropSlowReader } from '../http/streams.js';
import type { Logger } from '../log.js';

/** The most bytes of earlier pages that clients may have yet to take. Beyond it, those with the oldest are dropped. */
const MOST_UNREAD_BYTES = 32 * 2 ** 20;

const compress = promisify(gzip);

/** One snapshot's text, which every scraper of that snapshot is sent. */
interface Page {
  readonly snapshot: Snapshot;
  readonly writer: PageWriter;
  readonly text: Buffer;
  gzipped?: Promise<Buffer>;
  /** Replies that may still be reading `text`. */
  users: number;
  /** Those of them that wait for their client. */
  readonly unread: Set<IncomingMessage>;
}

const acceptsGzip = (accepted = '') => /(^|,)\s*gzip\s*(,|$|;\s*q=(?!0(\.0*)?\s*(,|$)))/i.test(accepted);

export class MetricsRoute {
  readonly #collector: Collector;
  readonly #families: readonly Family[];
  readonly #log: Logger;
  #page: Page | undefined;
  /** Earlier pages that are still in use, oldest first. */
  readonly #earlier = new Set<Page>();
  /** A page is megabytes, and the garbage collector frees buffers late, so one is kept for reuse. */
  #spare: PageWriter | undefined;

  constructor(collector: Collector, more: readonly Family[], log: Logger) {
    this.#log = log;
    this.#collector = collector;
    this.#families = [...prometheusFamilies(), ...PROCESS_COST, ...more];
  }

  async serve({ request, response }: Exchange): Promise<void> {
    const page = this.#pageOf(await this.#collector.collect());
    const headers = { 'Content-Type': CONTENT_TYPE, Vary: 'Accept-Encoding' };
    if (request.socket.destroyed) return;
    page.users++;
    if (acceptsGzip(request.headers['accept-encoding'])) {
      page.gzipped ??= compress(page.text, { level: constants.Z_BEST_SPEED, chunkSize: 64 * 1024 });
      const body = await page.gzipped.finally(() => this.#release(page));
      send(response, 200, body, { ...headers, 'Content-Encoding': 'gzip' });
    } else {
      // A response that is queued behind another hears nothing of its socket's end.
      const release = () => {
        request.socket.off('close', release);
        if (page.unread.delete(request)) this.#release(page);
      };
      page.unread.add(request);
      request.socket.once('close', release);
      response.once('close', release);
      send(response, 200, page.text, headers);
    }
  }

  #pageOf(snapshot: Snapshot): Page {
    const last = this.#page;
    if (last?.snapshot === snapshot) return last;
    const writer = last?.users === 0 ? last.writer : (this.#spare ?? new PageWriter());
    if (writer === this.#spare) this.#spare = undefined;
    if (last?.users) this.#retire(last);
    const text = writer.write(this.#families, snapshot);
    this.#page = { snapshot, writer, text, users: 0, unread: new Set() };
    return this.#page;
  }

  #retire(page: Page): void {
    let bytes = [...this.#earlier].reduce((sum, { text }) => sum + text.length, page.text.length);
    for (const oldest of this.#earlier) {
      if (bytes <= MOST_UNREAD_BYTES) break;
      bytes -= oldest.text.length;
      this.#earlier.delete(oldest);
      for (const request of oldest.unread) dropSlowReader(request, this.#log);
    }
    this.#earlier.add(page);
  }

  #release(page: Page): void {
    if (--page.users === 0 && this.#earlier.delete(page)) this.#spare = page.writer;
  }
}
