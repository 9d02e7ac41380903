import { promisify } from 'node:util';
import { constants, gzip } from 'node:zlib';
import type { Collector, Snapshot } from '../../export/collector/collector.js';
import type { Family } from '../../export/collector/families.js';
import { prometheusFamilies } from '../../export/prometheus/families.js';
import { PROCESS_COST } from '../../export/prometheus/health.js';
import { CONTENT_TYPE, PageWriter } from '../../export/prometheus/text.js';
import { type Exchange, send } from '../http/exchange.js';

const compress = promisify(gzip);

/** One snapshot's text, which every scraper of that snapshot is sent. */
interface Page {
  readonly snapshot: Snapshot;
  readonly writer: PageWriter;
  readonly text: Buffer;
  gzipped?: Promise<Buffer>;
  /** Replies that may still be reading `text`. */
  users: number;
}

const acceptsGzip = (accepted = '') => /(^|,)\s*gzip\s*(,|$|;\s*q=(?!0(\.0*)?\s*(,|$)))/i.test(accepted);

export class MetricsRoute {
  readonly #collector: Collector;
  readonly #families: readonly Family[];
  #page: Page | undefined;
  /** A page is megabytes, and the collector frees buffers late, so they are used again. */
  #spare: PageWriter | undefined;

  constructor(collector: Collector, more: readonly Family[]) {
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
      response.once('close', () => this.#release(page));
      send(response, 200, page.text, headers);
    }
  }

  #pageOf(snapshot: Snapshot): Page {
    const last = this.#page;
    if (last?.snapshot === snapshot) return last;
    const writer = last?.users === 0 ? last.writer : (this.#spare ?? new PageWriter());
    if (writer === this.#spare) this.#spare = undefined;
    this.#page = { snapshot, writer, text: writer.write(this.#families, snapshot), users: 0 };
    return this.#page;
  }

  #release(page: Page): void {
    if (--page.users === 0 && page !== this.#page) this.#spare = page.writer;
  }
}
