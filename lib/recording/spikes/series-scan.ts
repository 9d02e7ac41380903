// Finds the bursts in one series of readings as they stream past, in memory that does not grow with their number.

import type { TimeRange } from '../../processes/spans.js';
import { lengthOf } from '../../processes/spans.js';
import { LONGEST_WAIT_SECONDS } from './clusters.js';
import { largestOf, overlapOf } from './finding.js';

/** A burst is compared with this many bins around it. */
const WINDOW = 1024;
const LEAST_BINS = 8;
/** Bursts that are too long for a window are found in one of wider bins. */
const WIDTHS = [1, 16, 256];
/** The level that this share of the bins lies below is taken for the usual one, so bursts may fill the rest. */
const USUAL_QUANTILE = 0.35;
/** In standard deviations. Readings are far from normal, so the measured noise needs a wider margin than counting's. */
const [NOISE_MARGIN, COUNTING_MARGIN] = [10, 6];
/** Nine in ten of the steps between normal values are less than this many of their standard deviations. */
const NINTH_DECILE_OF_STEPS = 2.33;
/** The noise is estimated from about this many bins. */
const NOISE_BINS = 200;
const MOST_BURSTS = 128;

/** What a burst must have to be worth listing. */
export interface Floors {
  /** The rate must rise by this much, and by `growth` times the usual rate. */
  readonly rate: number;
  readonly growth: number;
  /** It must gain this much beyond the usual. */
  readonly amount: number;
  /** The steps by which the counter advances at random, as system time does by scheduler ticks. */
  readonly step: number;
}

export interface SeriesBurst extends TimeRange {
  readonly usualRate: number;
  readonly rate: number;
  /** Its excess over the usual, in units of the least amount. */
  readonly size: number;
}

/** The bursts at one width of bin. */
class BinScan {
  bursts: SeriesBurst[] = [];
  readonly #floors: Floors;
  readonly #binSeconds: number;
  /** The mean rate in each bin. The last is still being filled. */
  #rates: number[] = [];
  #originSeconds = 0;
  /** Bursts that begin before this bin were for an earlier window to find. */
  #firstNew = 0;

  constructor(floors: Floors, binSeconds: number) {
    this.#floors = floors;
    this.#binSeconds = binSeconds;
  }

  add(fromSeconds: number, toSeconds: number, rate: number): void {
    const windowSeconds = WINDOW * this.#binSeconds;
    if (fromSeconds > this.#originSeconds + 2 * windowSeconds) this.finish();
    if (this.#rates.length === 0) this.#originSeconds = fromSeconds;
    if (toSeconds - fromSeconds > 4 * windowSeconds) {
      // Nothing happens in the middle of a span, so only its ends are binned.
      this.#fill(fromSeconds, WINDOW, rate);
      this.finish();
      this.#originSeconds = toSeconds - windowSeconds;
      this.#fill(this.#originSeconds, WINDOW, rate);
    } else {
      this.#fill(fromSeconds, (toSeconds - fromSeconds) / this.#binSeconds, rate);
    }
  }

  finish(): void {
    if (this.#rates.length >= LEAST_BINS) this.#search(this.#rates, true);
    this.#rates = [];
    this.#firstNew = 0;
  }

  #fill(fromSeconds: number, bins: number, rate: number): void {
    const rates = this.#rates;
    const start = Math.max((fromSeconds - this.#originSeconds) / this.#binSeconds, 0);
    for (let bin = Math.floor(start); bin < start + bins; bin++) {
      while (rates.length <= bin) rates.push(0);
      rates[bin] = (rates[bin] as number) + rate * (Math.min(bin + 1, start + bins) - Math.max(bin, start));
    }
    while (rates.length > WINDOW) {
      this.#search(rates.slice(0, WINDOW), false);
      rates.splice(0, WINDOW / 2);
      this.#originSeconds += (WINDOW / 2) * this.#binSeconds;
      this.#firstNew = Math.max(this.#firstNew - WINDOW / 2, WINDOW / 4);
    }
  }

  /** A cumulative sum of what lies above the noise. Each of its rises is then tested as a whole. */
  #search(rates: readonly number[], isLast: boolean): void {
    const { usual, noise } = levelsOf(rates);
    const floors = this.#floors;
    const leastRise = Math.max(floors.rate, floors.growth * Math.abs(usual));
    const bar = usual + Math.max(2 * noise, leastRise / 2);
    const longestGap = Math.max(LONGEST_WAIT_SECONDS / this.#binSeconds, 1);
    const lastStart = isLast ? rates.length : (3 * WINDOW) / 4;
    for (let start = 0; start < lastStart; start++) {
      if ((rates[start] as number) <= bar) continue;
      const end = endOfRise(rates, start, bar, longestGap);
      const { first, last, gained } = coreOf(rates, start, end, usual);
      const bins = last - first + 1;
      const seconds = bins * this.#binSeconds;
      const excess = (gained - usual * bins) * this.#binSeconds;
      const needed = Math.max(
        floors.amount,
        leastRise * seconds,
        NOISE_MARGIN * noise * Math.sqrt(bins) * this.#binSeconds,
        COUNTING_MARGIN * Math.sqrt(floors.step * Math.abs(usual) * seconds) + COUNTING_MARGIN * floors.step,
      );
      const isCutOff = !isLast && end === WINDOW - 1;
      if (excess >= needed && start >= this.#firstNew && !isCutOff) {
        const fromSeconds = this.#originSeconds + first * this.#binSeconds;
        const range = { fromSeconds, toSeconds: fromSeconds + seconds };
        this.bursts.push({ ...range, usualRate: usual, rate: gained / bins, size: excess / floors.amount });
        this.#firstNew = end + 1;
      }
      start = end;
    }
    if (this.bursts.length > 2 * MOST_BURSTS) this.bursts = largestOf(this.bursts, MOST_BURSTS);
  }
}

/** The bin at which the sum of what lies above `bar` is highest, before it runs out or meets a long gap. */
function endOfRise(rates: readonly number[], start: number, bar: number, longestGap: number): number {
  let [end, lastHigh, score, best] = [start, start, 0, 0];
  for (let bin = start; bin < rates.length && score >= 0; bin++) {
    if ((rates[bin] as number) > bar) lastHigh = bin;
    if (bin - lastHigh > longestGap) break;
    score += (rates[bin] as number) - bar;
    if (score > best) [end, best] = [bin, score];
  }
  return end;
}

/** The core of a rise, without slopes at its ends that have little of it, and the sum of the rates there. */
function coreOf(rates: readonly number[], start: number, end: number, usual: number) {
  const sumOf = (first: number, last: number) =>
    rates.slice(first, last + 1).reduce((sum, rate) => sum + rate, 0);
  const bar = usual + (sumOf(start, end) / (end - start + 1) - usual) / 3;
  let [first, last, best] = [start, end, 0];
  for (let bin = start, from = start, score = 0; bin <= end; bin++) {
    if (score <= 0) [from, score] = [bin, 0];
    score += (rates[bin] as number) - bar;
    if (score > best) [first, last, best] = [from, bin, score];
  }
  return { first, last, gained: sumOf(first, last) };
}

/** The noise is measured by the steps between bins, which a long burst hardly changes, and by the spread of the low ones. */
function levelsOf(rates: readonly number[]): { usual: number; noise: number } {
  const count = Math.min(rates.length - 1, NOISE_BINS);
  const [levels, steps] = [new Float64Array(count), new Float64Array(count)];
  for (let index = 0; index < count; index++) {
    const bin = Math.floor((index * (rates.length - 1)) / count);
    levels[index] = rates[bin] as number;
    steps[index] = Math.abs((rates[bin + 1] as number) - (rates[bin] as number));
  }
  levels.sort();
  steps.sort();
  const at = (sorted: Float64Array, quantile: number) => sorted[Math.floor(quantile * count)] as number;
  // One burst makes two steps, which in a short recording would be a tenth of them.
  const ofSteps = at(steps, Math.min(0.9, 1 - 4 / count)) / NINTH_DECILE_OF_STEPS;
  const low = at(levels, USUAL_QUANTILE);
  const noise = Math.max(ofSteps, low - at(levels, 0.1));
  const quiet = levels.filter((level) => level <= low + 4 * noise);
  return { usual: quiet.reduce((sum, level) => sum + level, 0) / quiet.length, noise };
}

export class SeriesScan {
  readonly binSeconds: number;
  readonly #scans: readonly BinScan[];
  #lastSeconds = 0;

  constructor(floors: Floors, binSeconds: number) {
    this.binSeconds = binSeconds;
    this.#scans = WIDTHS.map((width) => new BinScan(floors, width * binSeconds));
  }

  add(fromSeconds: number, toSeconds: number, rate: number): void {
    if (!Number.isFinite(rate * (toSeconds - fromSeconds))) return;
    this.#lastSeconds = toSeconds;
    for (const scan of this.#scans) scan.add(fromSeconds, toSeconds, rate);
  }

  /** Where narrow bins account for a burst, their sharper edges stand. Otherwise they saw only parts of it. */
  finish(): SeriesBurst[] {
    let bursts: SeriesBurst[] = [];
    for (const scan of this.#scans) {
      scan.finish();
      for (const wide of scan.bursts) {
        const parts = bursts.filter((narrow) => overlapOf(narrow, wide) > 0);
        if (parts.reduce((sum, { size }) => sum + size, 0) >= wide.size / 2) continue;
        bursts = [...bursts.filter((one) => !parts.includes(one) || one.rate > 2 * wide.rate), wide];
      }
    }
    // The last bin can reach past the last reading.
    return bursts
      .map((burst) => {
        const cut = { ...burst, toSeconds: Math.min(burst.toSeconds, this.#lastSeconds) };
        return { ...cut, rate: (burst.rate * lengthOf(burst)) / lengthOf(cut) };
      })
      .filter((burst) => lengthOf(burst) > 0);
  }
}
