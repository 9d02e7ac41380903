import { machineCpus } from '../common/machine-cpus.js';
import type { Sample } from './sample.js';

/** A running process's clock moves at scheduler ticks, up to 10 ms apart. Over less than this, a rate is noise. */
const SHORTEST_WINDOW_SECONDS = 0.1;

const SWEEP_SECONDS = 1;

/** The kernel rounds a start down by up to 10 ms, so a newborn's age is too rough to divide by. */
const ageOf = ({ ageSeconds }: Sample) => Math.max(ageSeconds, 0.01);

interface Mark {
  readonly record: Sample;
  readonly percent: number;
  expirySeconds: number;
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
  percentOf(record: Sample, maxAgeSeconds: number): number {
    const { pid, timeSeconds, cpuSeconds } = record;
    this.#sweep(timeSeconds);
    const mark = maxAgeSeconds > 0 ? this.#markOf(record) : undefined;
    const expirySeconds = timeSeconds + maxAgeSeconds;
    const window = mark ? timeSeconds - mark.record.timeSeconds : ageOf(record);
    if (mark && window < this.#shortestWindowSeconds) {
      mark.expirySeconds = expirySeconds;
      return mark.percent;
    }
    const used = Math.max(cpuSeconds - (mark?.record.cpuSeconds ?? 0), 0);
    const percent = Math.min((100 * used) / window, 100 * machineCpus());
    if (maxAgeSeconds > 0) this.#marks.set(pid, { record, percent, expirySeconds });
    return percent;
  }

  clear(): void {
    this.#marks.clear();
  }

  #markOf({ pid, startSeconds, timeSeconds }: Sample): Mark | undefined {
    const mark = this.#marks.get(pid);
    return mark?.record.startSeconds === startSeconds && timeSeconds <= mark.expirySeconds ? mark : undefined;
  }

  #sweep(nowSeconds: number): void {
    if (nowSeconds < this.#sweepDueSeconds) return;
    this.#sweepDueSeconds = nowSeconds + SWEEP_SECONDS;
    for (const [pid, { expirySeconds }] of this.#marks)
      if (expirySeconds < nowSeconds) this.#marks.delete(pid);
  }
}
