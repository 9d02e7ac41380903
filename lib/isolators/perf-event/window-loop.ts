import type { Schedule } from './options.js';
import type { WindowedMeter } from './windowed-meter.js';

/** Starts one window for all meters every interval, start to start, and never two at once. */
export class WindowLoop {
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(
    private readonly schedule: Schedule,
    private readonly graceMs: number,
    private readonly meters: () => WindowedMeter[],
  ) {
    this.#startAt(performance.now());
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  #startAt(due: number): void {
    if (this.#stopped) return;
    this.#timer = setTimeout(() => this.#round(due), Math.max(0, due - performance.now())).unref();
  }

  async #round(due: number): Promise<void> {
    const { intervalMs, durationMs } = this.schedule;
    const timestamp = Date.now();
    // When descriptors run short, those who went without go first, so all take turns.
    const meters = this.meters().sort((one, other) => other.missed - one.missed);
    await Promise.allSettled(meters.map((meter) => meter.sample(timestamp, durationMs, this.graceMs)));
    this.#startAt(Math.max(due + intervalMs, performance.now()));
  }
}
