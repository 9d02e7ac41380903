// Finds, as readings come, the stretches of time in which one series of one target is beyond a threshold.
import { highestRateOf, limitsAt, rateOf, stalenessOf } from '../../metrics/rates.js';
import type { Header } from '../entries.js';
import type { Expression, SeriesThreshold } from './expression.js';

export interface SeriesPoint {
  readonly seconds: number;
  /** A clock that stands still where readings are missing. */
  readonly observedSeconds: number;
  readonly value: number;
}

export interface Stretch {
  readonly from: SeriesPoint;
  readonly to: SeriesPoint;
  /** A gauge's last level, or a counter's mean rate. */
  readonly value: number;
}

export interface StretchFinder {
  /** Gives the stretch that reaches up to this reading, if there is one. */
  read(reading: SeriesPoint): Stretch | undefined;
  /** The same for the end of the target. */
  finish?(): Stretch | undefined;
}

type Operator = Expression['operator'];

const signOf = (operator: Operator) => (operator.startsWith('>') ? 1 : -1);

function gaugeFinder(operator: Operator, threshold: number): StretchFinder {
  let from: SeriesPoint | undefined;
  return {
    read(to) {
      const isBeyond =
        to.value === threshold ? operator.endsWith('=') : signOf(operator) * (to.value - threshold) > 0;
      from = isBeyond ? (from ?? to) : undefined;
      return from && { from, to, value: to.value };
    },
  };
}

/** A reading is not taken at the very instant that it is stamped with. */
const STAMP_ERROR_SECONDS = 0.001;

/** How wrong the gain between two readings can be, at a rate near the threshold. Each busy CPU lags by itself. */
function errorOf({ series, threshold }: SeriesThreshold, kind: string, { tickSeconds = 0 }: Header): number {
  if (series.unit !== 'seconds/s') return 0;
  const { lagSeconds, stepSeconds } = stalenessOf(series.columns[0] as string, kind, tickSeconds);
  const rounding = threshold > 0 ? stepSeconds * series.columns.length : 0;
  return (lagSeconds + STAMP_ERROR_SECONDS) * Math.ceil(threshold) + rounding;
}

/**
 * The kernel adds to CPU time in ticks, so at 1 ms one busy core reads as 0, 0, 0 and 400%. This therefore follows the
 * counter's lead over one that grows at the threshold. A stretch counts once the lead is more than the ticks can
 * explain, and it ends once the lead has fallen by more than they can.
 */
class RateFinder implements StretchFinder {
  readonly #sign: number;
  readonly #threshold: number;
  readonly #error: number;
  readonly #highestRate: number;
  readonly #shortestSeconds: number;
  /** Where the stretch began, where its lead was greatest, and the last reading that was taken. */
  #line: { from: SeriesPoint; best: SeriesPoint; last: SeriesPoint } | undefined;
  /** A reading that was too near the last to give a rate. */
  #near: SeriesPoint | undefined;

  constructor(operator: Operator, comparison: SeriesThreshold, kind: string, header: Header) {
    const { series, threshold } = comparison;
    this.#sign = signOf(operator);
    this.#threshold = threshold;
    this.#error = errorOf(comparison, kind, header);
    this.#highestRate = highestRateOf(series.columns[0] as string, kind, header.cpus);
    this.#shortestSeconds = limitsAt(series.intervalSeconds).shortestSeconds;
  }

  read(reading: SeriesPoint): Stretch | undefined {
    const isNear = this.#line && reading.seconds - this.#line.last.seconds < this.#shortestSeconds;
    this.#near = isNear ? reading : undefined;
    return isNear ? undefined : this.#take(reading);
  }

  /** What a target did in its last instant, as when it is killed for memory, is spread over enough time to err low. */
  finish(): Stretch | undefined {
    if (!this.#line || !this.#near || this.#sign < 0) return undefined;
    const stretch = this.#take({ ...this.#near, seconds: this.#line.last.seconds + this.#shortestSeconds });
    return stretch && { ...stretch, to: this.#near };
  }

  #take(to: SeriesPoint): Stretch | undefined {
    const line = this.#line;
    const leadOver = (from: SeriesPoint) =>
      this.#sign * (to.value - from.value - this.#threshold * (to.seconds - from.seconds));
    if (
      !line ||
      to.value < line.last.value ||
      leadOver(line.from) <= 0 ||
      leadOver(line.best) <= -this.#error
    ) {
      this.#line = { from: to, best: to, last: to };
      return undefined;
    }
    line.last = to;
    if (leadOver(line.best) <= 0) return undefined;
    line.best = to;
    const { from } = line;
    const value = rateOf(to.value - from.value, to.seconds - from.seconds, this.#highestRate);
    return leadOver(from) > this.#error && this.#sign * (value - this.#threshold) > 0
      ? { from, to, value }
      : undefined;
  }
}

/** `kind` is the target's. */
export const stretchFinder = (
  operator: Operator,
  comparison: SeriesThreshold,
  kind: string,
  header: Header,
): StretchFinder =>
  comparison.series.isRate
    ? new RateFinder(operator, comparison, kind, header)
    : gaugeFinder(operator, comparison.threshold);
