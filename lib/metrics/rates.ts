// The one rule that turns counters into rates. Browsers load this too.

/** What can be believed of a counter's rate. */
export interface RateLimits {
  /** Readings that are nearer than this, as a target's last two can be, share one rate. */
  readonly shortestSeconds: number;
  /** Its physical bound, such as the number of CPUs. A counter seems to pass it when a reading is stale or late. */
  readonly highestRate: number;
}

/** What a counter gained each second. NaN if either figure is absent, no time passed, or the counter was reset. */
export function rateOf(gain: number, seconds: number, highestRate = Number.POSITIVE_INFINITY): number {
  return gain >= 0 && seconds > 0 ? Math.min(gain / seconds, highestRate) : Number.NaN;
}

/** The limits for a counter that is read at this interval. */
export function limitsAt(intervalSeconds: number, highestRate = Number.POSITIVE_INFINITY): RateLimits {
  return { shortestSeconds: intervalSeconds / 2, highestRate };
}

/** Follows one counter as it is read. */
export class RateMeter {
  readonly #limits: RateLimits;
  #seconds = Number.NaN;
  #total = Number.NaN;

  constructor(limits: RateLimits) {
    this.#limits = limits;
  }

  /**
   * Gives the rate since the last reading that it took, or NaN for the first. It gives undefined, and does not take
   * the reading, if that is too near the last. `slackSeconds` is added to the span, for a rate that must err low.
   */
  read(seconds: number, total: number, slackSeconds = 0): number | undefined {
    const span = seconds - this.#seconds;
    if (span < this.#limits.shortestSeconds) return undefined;
    const rate = rateOf(total - this.#total, span + slackSeconds, this.#limits.highestRate);
    this.#seconds = seconds;
    this.#total = total;
    return rate;
  }
}

/** How far a counter of time can be behind the truth when it is read. */
export interface Staleness {
  /** It may not have been updated for this long. */
  readonly lagSeconds: number;
  /** It is rounded down to a multiple of this. */
  readonly stepSeconds: number;
}

/** /proc/stat counts in units of 1/USER_HZ. */
const USER_HZ_SECONDS = 0.01;
const KINDS_IN_USER_HZ = ['host', 'cpu'];

/** The most that a column of this kind of target can gain in a second. Only counters of time have a bound. */
export function highestRateOf(column: string, kind: string, cpus: number): number {
  if (/^pressure\.|^io\.busySeconds$/.test(column)) return 1;
  if (kind === 'cpu' || kind === 'thread') return column.endsWith('Seconds') ? 1 : Number.POSITIVE_INFINITY;
  return /^cpu\.\w+Seconds$|^perf\.(task|cpu)_clock\b/.test(column) ? cpus : Number.POSITIVE_INFINITY;
}

/** The kernel adds to CPU time, and to a disk's busy time, at scheduler ticks. */
export function stalenessOf(column: string, kind: string, tickSeconds: number): Staleness {
  const isCpuTime = column.startsWith('cpu.');
  return {
    lagSeconds: isCpuTime || column === 'io.busySeconds' ? tickSeconds : 0,
    stepSeconds: isCpuTime && KINDS_IN_USER_HZ.includes(kind) ? USER_HZ_SECONDS : 0,
  };
}
