import { rateOf } from '../metrics/rates.js';
import type { SpanSink } from './span-sink.js';

export interface Figures {
  /** Weighted by time. */
  readonly mean: number;
  /** It was no higher than this for 99% of the time. At most 1% too high. */
  readonly p99: number;
  readonly peak: number;
  /** When the peak first began. */
  readonly peakAtSeconds: number;
  /** Only for a rate: how much its counter grew. */
  readonly total?: number;
}

const BINS_PER_E = 1 / Math.log(1.01);
const LOWEST_BIN = -(2 ** 20);

interface Bin {
  seconds: number;
  highest: number;
}

/** A series' figures, in memory that depends on the range of its values and not on their number. */
export class Statistics implements SpanSink {
  readonly #report: (figures: Figures) => void;
  readonly #also: SpanSink | undefined;
  readonly #bins = new Map<number, Bin>();
  #lastBin: Bin = { seconds: 0, highest: 0 };
  #lastValue = Number.NaN;
  #seconds = 0;
  #area = 0;
  #peak = -Infinity;
  #peakAtSeconds = 0;

  /** `report` is called at the end, if there was any span. `also` is handed each span and gap. */
  constructor(report: (figures: Figures) => void, also?: SpanSink) {
    this.#report = report;
    this.#also = also;
  }

  span(startSeconds: number, endSeconds: number, value: number): void {
    this.#count(startSeconds, endSeconds, value);
    this.#also?.span(startSeconds, endSeconds, value);
  }

  gap(startSeconds: number, endSeconds: number, meanRate: number): void {
    if (!Number.isNaN(meanRate)) this.#count(startSeconds, endSeconds, meanRate);
    this.#also?.gap(startSeconds, endSeconds, meanRate);
  }

  #count(startSeconds: number, endSeconds: number, value: number): void {
    const seconds = endSeconds - startSeconds;
    this.#seconds += seconds;
    this.#area += seconds * value;
    if (value > this.#peak) {
      this.#peak = value;
      this.#peakAtSeconds = startSeconds;
    }
    if (value !== this.#lastValue) this.#lastBin = this.#binOf(value);
    this.#lastValue = value;
    this.#lastBin.seconds += seconds;
  }

  finish(counter?: { total: number; highestRate: number }): void {
    if (this.#bins.size === 0) return;
    const meanLevel = this.#seconds > 0 ? this.#area / this.#seconds : this.#peak;
    const total = counter && this.#totalOf(counter.total);
    const mean = counter ? rateOf(total as number, this.#seconds, counter.highestRate) : meanLevel;
    this.#report({
      mean,
      p99: this.#p99(),
      // The spans of CPU time may follow the task clock, which can be a little under the kernel's total.
      peak: counter ? Math.max(this.#peak, mean) : this.#peak,
      peakAtSeconds: this.#peakAtSeconds,
      ...(counter && { total }),
    });
  }

  /** Earlier summaries give the sum of the spans, so that stands where it differs only in the rounding of a fraction. */
  #totalOf(exact: number): number {
    return !Number.isInteger(exact) && Math.abs(this.#area - exact) < 1e-12 * exact ? this.#area : exact;
  }

  #binOf(value: number): Bin {
    const key = value > 0 ? Math.floor(Math.log(value) * BINS_PER_E) : LOWEST_BIN;
    const bin = this.#bins.get(key);
    if (bin) {
      bin.highest = Math.max(bin.highest, value);
      return bin;
    }
    const first = { seconds: 0, highest: value };
    this.#bins.set(key, first);
    return first;
  }

  #p99(): number {
    let secondsAbove = 0;
    for (const { seconds, highest } of [...this.#bins.values()].sort((a, b) => b.highest - a.highest)) {
      secondsAbove += seconds;
      if (secondsAbove > this.#seconds / 100) return highest;
    }
    return this.#peak;
  }
}
