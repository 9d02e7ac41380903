import { request as httpRequest, type IncomingMessage } from 'node:http';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Collector } from '../../collector/collector.js';
import { withDeadline } from '../../common/deadline.js';
import { codeOf, messageOf } from '../../common/errors.js';
import { packageVersion } from '../../common/package-version.js';
import { ignore } from '../../common/promises.js';
import type { Family } from '../../export/families.js';
import { openTelemetryFamilies } from '../../export/opentelemetry/families.js';
import { encodeOtlp, type OtlpOrigin } from '../../export/opentelemetry/otlp-json.js';
import { single } from '../../export/prometheus/health.js';
import type { Logger } from '../log.js';
import type { OtlpSettings } from './otlp-settings.js';

const LAST_PUSH_MS = 2000;
const LONGEST_REPLY = 64 * 1024;

/** A reply can echo a credential, so nothing is taken from it but numbers. */
async function checkReply(response: IncomingMessage): Promise<void> {
  let text = '';
  for await (const chunk of response) {
    text += chunk;
    if (text.length > LONGEST_REPLY) break;
  }
  const { statusCode = 0 } = response;
  if (statusCode < 200 || statusCode > 299) throw new Error(`the receiver answered ${statusCode}`);
  const rejected = Number(/"rejectedDataPoints"\s*:\s*"?(\d+)/.exec(text)?.[1]);
  if (rejected > 0) throw new Error(`the receiver rejected ${rejected} points`);
}

/** Pushes one request at a time. Totals are cumulative, so the next push makes up for one that failed. */
export class OtlpPusher {
  /** Its own health, for /metrics. */
  readonly families: readonly Family[] = [
    single('isometer_otlp_pushes_total', 'OTLP requests that were accepted.', () => this.#pushes),
    single('isometer_otlp_push_failures_total', 'OTLP requests that were not.', () => this.#failures),
  ];
  readonly #metrics = openTelemetryFamilies();
  readonly #collector: Collector;
  readonly #settings: OtlpSettings;
  readonly #log: Logger;
  readonly #origin: OtlpOrigin;
  /** The endpoint as it is logged, without its credentials or query. */
  readonly #endpoint: string;
  readonly #timer: NodeJS.Timeout;
  #pushing: Promise<void> | undefined;
  #lastError: string | undefined;
  #pushes = 0;
  #failures = 0;

  constructor(collector: Collector, settings: OtlpSettings, log: Logger) {
    const version = packageVersion();
    this.#collector = collector;
    this.#settings = settings;
    this.#log = log;
    this.#origin = {
      resource: { 'service.version': version, ...settings.resource },
      version,
      startedAt: Date.now(),
    };
    this.#endpoint = settings.url.origin + settings.url.pathname;
    this.#timer = setInterval(() => this.#push(), settings.intervalMs).unref();
    log.info('pushing OTLP', { endpoint: this.#endpoint, intervalSeconds: settings.intervalMs / 1000 });
    // The first push is made at once, so that a wrong endpoint shows in the log while someone is looking.
    void this.#push();
  }

  /** Pushes once more. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    const last = Promise.resolve(this.#pushing).then(() => this.#push());
    await withDeadline(last, LAST_PUSH_MS, 'the last push').catch(ignore);
  }

  #push(): Promise<void> {
    this.#pushing ??= this.#send().then(
      () => this.#note(undefined),
      (error) =>
        this.#note(
          codeOf(error) === 'ABORT_ERR'
            ? 'the receiver did not answer in time'
            : messageOf(error) || `${codeOf(error)}`,
        ),
    );
    return this.#pushing;
  }

  /** Only a change is logged, so that a receiver that is down does not fill the log. */
  #note(error: string | undefined): void {
    const endpoint = this.#endpoint;
    if (error) this.#failures++;
    else this.#pushes++;
    if (error && error !== this.#lastError) this.#log.warn('cannot push OTLP', { endpoint, error });
    if (!error && this.#lastError) this.#log.info('pushing OTLP again', { endpoint });
    this.#lastError = error;
    this.#pushing = undefined;
  }

  async #send(): Promise<void> {
    const { url, headers, timeoutMs, tls, gzip: isCompressed } = this.#settings;
    const json = encodeOtlp(this.#metrics, await this.#collector.collect(), this.#origin);
    const body = isCompressed ? await promisify(gzip)(json) : json;
    const request = url.protocol === 'https:' ? (await import('node:https')).request : httpRequest;
    const options = {
      ...tls,
      method: 'POST',
      agent: false,
      signal: AbortSignal.timeout(timeoutMs),
      headers: {
        'User-Agent': `isometer/${this.#origin.version}`,
        ...headers,
        'Content-Type': 'application/json',
        ...(isCompressed && { 'Content-Encoding': 'gzip' }),
      },
    };
    await checkReply(
      await new Promise((resolve, reject) => request(url, options, resolve).on('error', reject).end(body)),
    );
  }
}
