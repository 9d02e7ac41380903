import { setTimeout as sleep } from 'node:timers/promises';
import { withDeadline } from '../../common/deadline.js';
import type { Usage } from '../../metrics/usage.js';
import type { PerfReading } from '../../perf/counters.js';
import type { EventSet } from '../../perf/event-set.js';
import { whyFailed } from '../../perf/reasons.js';
import type { Warn } from '../isolator.js';
import { type Meter, toUsage } from './meter.js';
import type { WindowSource } from './window-source.js';

/** Serves a container's last good window. */
export class WindowedMeter implements Meter {
  /** How many windows have passed since the last good one. */
  missed = 0;
  #last: Usage;
  #closed = false;
  /** Windows whose counters are not yet released, each with the way to abandon it. */
  readonly #unfinished = new Map<AbortController, Promise<unknown>>();

  constructor(
    private readonly events: EventSet,
    private readonly source: WindowSource,
    private readonly warn: Warn,
    initial: Usage,
  ) {
    this.#last = initial;
  }

  usage(): Usage {
    return this.#last;
  }

  /** A window that fails or is late is discarded. */
  async sample(timestamp: number, durationMs: number, graceMs: number): Promise<void> {
    if (this.#closed) return;
    const abandon = new AbortController();
    try {
      if (this.#unfinished.size >= this.source.mostStuck) throw new Error('an earlier window is still stuck');
      const window = this.#count(durationMs, abandon.signal).finally(() => this.#unfinished.delete(abandon));
      this.#unfinished.set(abandon, window);
      const reading = await withDeadline(window, durationMs + graceMs, 'the window', { background: true });
      this.#last = toUsage(reading, timestamp);
      this.missed = 0;
    } catch (error) {
      abandon.abort();
      if (this.#closed) return;
      this.missed++;
      const reason = whyFailed(error);
      const hasSample = Boolean(this.#last.perfWindow?.durationSeconds);
      if (!hasSample) this.#last = { ...this.#last, unavailable: this.events.allUnavailable(reason) };
      this.warn(`discarded a perf window: ${reason}`);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const abandon of this.#unfinished.keys()) abandon.abort();
    await Promise.allSettled([this.source.close(), ...this.#unfinished.values()]);
  }

  async #count(durationMs: number, signal: AbortSignal): Promise<PerfReading> {
    const counters = await this.source.begin();
    try {
      await sleep(durationMs, undefined, { signal, ref: false });
      return await counters.read();
    } finally {
      await this.source.end(counters);
    }
  }
}
