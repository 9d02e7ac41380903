import { machineCpus } from '../common/machine-cpus.js';
import { RateMeter, rateOf } from '../metrics/rates.js';
import type { ProcessRecord } from '../native/process-table.js';

/** A running process's clock moves at scheduler ticks, up to 10 ms apart. Over less than this, a rate is noise. */
const SHORTEST_WINDOW_SECONDS = 0.1;

const SWEEP_SECONDS = 1;

/** The kernel rounds a start down by up to 10 ms, so a newborn's age is too rough to divide by. */
const ageOf = ({ ageSeconds }: ProcessRecord) => Math.max(ageSeconds, 0.01);

interface Mark {
  readonly startSeconds: number;
  readonly meter: RateMeter;
  readonly cores: number;
  readonly expirySeconds: number;
}

/** Where each pid's last window ended. It needs no timer: calls sweep it. */
export class History {
  readonly #marks = new Map<number, Mark>();
  #sweepDueSeconds = 0;
  readonly #shortestWindowSeconds: number;

  constructor(shortestWindowSeconds = SHORTEST_WINDOW_SECONDS) {
    this.#shortestWindowSeconds = shortestWindowSeconds;
  }

  /** The CPU percentage since the last window ended or, for a process not seen before, since it started. */
  percentOf(record: ProcessRecord, maxAgeSeconds: number): number {
    const { pid, startSeconds, timeSeconds, cpuSeconds } = record;
    this.#sweep(timeSeconds);
    const mark = maxAgeSeconds > 0 ? this.#markOf(record) : undefined;
    const meter =
      mark?.meter ??
      new RateMeter({ shortestSeconds: this.#shortestWindowSeconds, highestRate: machineCpus() });
    const rate = meter.read(timeSeconds, cpuSeconds);
    const cores = (mark ? (rate ?? mark.cores) : rateOf(cpuSeconds, ageOf(record), machineCpus())) || 0;
    if (maxAgeSeconds > 0)
      this.#marks.set(pid, { startSeconds, meter, cores, expirySeconds: timeSeconds + maxAgeSeconds });
    return 100 * cores;
  }

  clear(): void {
    this.#marks.clear();
  }

  #markOf({ pid, startSeconds, timeSeconds }: ProcessRecord): Mark | undefined {
    const mark = this.#marks.get(pid);
    return mark?.startSeconds === startSeconds && timeSeconds <= mark.expirySeconds ? mark : undefined;
  }

  #sweep(nowSeconds: number): void {
    if (nowSeconds < this.#sweepDueSeconds) return;
    this.#sweepDueSeconds = nowSeconds + SWEEP_SECONDS;
    for (const [pid, { expirySeconds }] of this.#marks)
      if (expirySeconds < nowSeconds) this.#marks.delete(pid);
  }
}
