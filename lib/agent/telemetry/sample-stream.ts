import type { ServerResponse } from 'node:http';
import { hostname, totalmem } from 'node:os';
import type { Collector } from '../../collector/collector.js';
import { type Hello, STREAM_SCHEMA_VERSION } from '../../export/live-data.js';
import { parseDuration } from '../../metrics/units.js';
import type { AgentContext } from '../feature.js';
import { type Exchange, HttpError } from '../http/exchange.js';
import type { Stream } from '../http/streams.js';
import { SampleHistory } from './sample-history.js';

const MOST_SAMPLES_IN_EVENT = 500;

interface Client {
  readonly stream: Stream;
  readonly response: ServerResponse;
  /** The number of the first sample that it has not been sent. */
  next: number;
}

const event = (name: string, data: unknown) => `event: ${name}\ndata: ${JSON.stringify(data)}\n\n`;

/** Server-sent events. Nothing is queued for a client: each has only its place in the history. */
export class SampleStream {
  readonly #history = new SampleHistory();
  readonly #clients = new Set<Client>();
  readonly #collector: Collector;
  readonly #context: AgentContext;

  constructor(collector: Collector, context: AgentContext) {
    this.#collector = collector;
    this.#context = context;
    collector.onFrame = (frame) => {
      this.#history.add(frame);
      for (const client of this.#clients) this.#catchUp(client);
    };
  }

  serve(exchange: Exchange): void {
    const { query, response } = exchange;
    for (const key of query.keys())
      if (key !== 'history')
        throw new HttpError(400, `/samples takes only history, as in ?history=2m, and not "${key}".`);
    const history = query.get('history');
    const next =
      history === null
        ? this.#history.end
        : this.#history.firstSince(Date.now() - parseDuration(history, 'history'));
    const stream = this.#context.openStream(exchange, {
      'Content-Type': 'text/event-stream',
      'X-Accel-Buffering': 'no',
    });
    const client = { stream, response, next };
    const hello: Hello = {
      schemaVersion: STREAM_SCHEMA_VERSION,
      hostname: hostname(),
      cpus: this.#collector.cpus,
      memoryBytes: totalmem(),
      intervalSeconds: this.#collector.settings.intervalMs / 1000,
    };
    stream.write(event('hello', hello));
    this.#clients.add(client);
    void stream.closed.then(() => this.#clients.delete(client));
    response.on('drain', () => this.#catchUp(client));
    this.#catchUp(client);
  }

  close(): void {
    for (const { stream } of this.#clients) stream.end();
  }

  #catchUp(client: Client): void {
    const history = this.#history;
    // The client has fallen out of the history. Carrying on would leave a gap that it could not see.
    if (client.next < history.start) client.stream.end();
    while (client.next >= history.start && client.next < history.end && !client.response.writableNeedDrain) {
      const length = Math.min(history.end - client.next, MOST_SAMPLES_IN_EVENT);
      const samples = Array.from({ length }, () => history.at(client.next++));
      if (!client.stream.write(event('samples', samples))) return;
    }
  }
}
