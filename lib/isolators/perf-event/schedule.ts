import { invalidArgument } from '../../common/errors.js';
import { type Duration, parseDuration } from '../../metrics/units.js';
import type { WindowedMeter } from './windowed-meter.js';

export interface PerfOptions {
  /** As `perf stat -e` takes them. */
  events: string | readonly string[];
  /** From the start of one window to the start of the next. 60 s by default. */
  interval?: Duration;
  /** The length of a window. 10 s by default. */
  duration?: Duration;
  /** Count each container's whole life, with no windows. */
  continuous?: boolean;
}

export interface WindowSchedule {
  readonly intervalMs: number;
  readonly durationMs: number;
}

/** Timers cannot wait much longer. */
const LONGEST_INTERVAL_MS = 24 * 86_400_000;

/** Nothing in continuous mode. */
export function parseSchedule({ interval, duration, continuous }: PerfOptions): WindowSchedule | undefined {
  const intervalMs = parseDuration(interval ?? '60s', 'perf interval');
  const durationMs = parseDuration(duration ?? '10s', 'perf duration');
  if (continuous) return undefined;
  if (durationMs < 1) throw invalidArgument('perf duration: a window must last at least 1ms.');
  if (intervalMs > LONGEST_INTERVAL_MS) throw invalidArgument('perf interval: the longest is 24 days.');
  if (durationMs > intervalMs) {
    throw invalidArgument(
      `perf duration (${durationMs} ms) is longer than perf interval (${intervalMs} ms). Windows cannot overlap: shorten the duration.`,
    );
  }
  return { intervalMs, durationMs };
}

/** Starts one window for all meters every interval, start to start, and never two at once. */
export class WindowLoop {
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(
    private readonly schedule: WindowSchedule,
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
