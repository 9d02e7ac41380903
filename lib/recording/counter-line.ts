// A counter of time is always a little stale when it is read, and each reading's own time is a little uncertain. Read
// each 10 ms under a 4 ms scheduler tick, one busy thread gains 8 ms, then 12. So a reading is not taken as a point,
// but as a gate that the true counter must have passed through, and the rates come from the shortest line through all
// the gates. That line bends only where the readings prove a change, and no true counter can have had a lower peak.
import type { Staleness } from '../metrics/rates.js';

export interface LinePoint {
  readonly seconds: number;
  readonly value: number;
}

export interface LineReading extends LinePoint {
  readonly tick: number;
  /** It is from the task clock, which is not stale. */
  readonly isExact: boolean;
}

export interface LineSetup {
  readonly intervalSeconds: number;
  /** Only for a counter of time. The line of any other goes straight from one reading to the next. */
  readonly staleness?: Staleness;
}

/** Where the error of one interval's rate is no more than this share of a core, readings are taken as they are. */
const TOLERATED_ERROR = 0.03;
/** The line starts and ends exactly at a reading. It may be off by this rate while it makes up for their errors. */
const CATCH_UP_RATE = 0.02;
/** A first reading opens files and a last one is off the beat, so their times can be wrong by this much. */
const END_ERROR_SECONDS = 0.002;

/** The line stays under the ceiling and over the floor. Each is the sign of the turns that it forces. */
const [CEILING, FLOOR] = [1, -1] as const;

const SECONDS = 0;
const TICK = 1;
const VALUE = 2;
const LAG = 3;
const FIELDS = 4;

/**
 * A queue that uses its memory again. What waits in it lives long, so objects, or arrays that shrink and grow, would
 * fill V8's old heap with garbage.
 */
export class NumberQueue {
  length = 0;
  #ring = new Float64Array(8);
  #first = 0;

  /** `index` counts from the oldest, and must be less than `length`. */
  at(index: number): number {
    return this.#ring[(this.#first + index) & (this.#ring.length - 1)] as number;
  }

  push(value: number): void {
    if (this.length === this.#ring.length) {
      // With the numbers in both halves, they follow one another from wherever the first one is.
      const ring = new Float64Array(2 * this.length);
      for (const start of [0, this.length]) ring.set(this.#ring, start);
      this.#ring = ring;
    }
    this.#ring[(this.#first + this.length++) & (this.#ring.length - 1)] = value;
  }

  dropOldest(count: number): void {
    this.#first = (this.#first + count) & (this.#ring.length - 1);
    this.length -= count;
  }
}

/** Positive if `point` is above the line from `from` through `to`. */
const sideOf = (from: LinePoint, to: LinePoint, point: LinePoint) =>
  (to.seconds - from.seconds) * (point.value - from.value) -
  (to.value - from.value) * (point.seconds - from.seconds);

/** Turns a counter's readings into straight pieces, which add up to exactly what it gained. */
export class CounterLine {
  readonly isSmoothed: boolean;
  readonly #intervalSeconds: number;
  readonly #staleness: Staleness;
  readonly #onPiece: (from: LinePoint, to: LinePoint) => void;
  readonly #startSeconds: number;
  /** The gates within this time of either end are wider. Readings wait that long, until it is known if they are. */
  readonly #reachSeconds: number;
  /** Each waiting reading is `FIELDS` numbers. */
  readonly #waiting = new NumberQueue();
  #wasRepeat = false;
  /** When tick 0 was due, as the most punctual reading tells it. */
  #originSeconds = Number.POSITIVE_INFINITY;
  /** Gates overlap, and their corners must be taken in order of time. */
  readonly #laterFloor: LinePoint[] = [];
  #cornerSeconds: number;
  /** The line is settled up to here. */
  readonly #apex: { seconds: number; value: number };
  /** The corners beyond the apex that it may yet bend around. */
  readonly #ceiling: LinePoint[] = [];
  readonly #floor: LinePoint[] = [];

  constructor(
    { intervalSeconds, staleness }: LineSetup,
    first: LinePoint,
    onPiece: (from: LinePoint, to: LinePoint) => void,
  ) {
    this.#intervalSeconds = intervalSeconds;
    this.#staleness = staleness ?? { lagSeconds: 0, stepSeconds: 0 };
    const errorSeconds = this.#staleness.lagSeconds + this.#staleness.stepSeconds + END_ERROR_SECONDS;
    this.isSmoothed = staleness !== undefined && errorSeconds > TOLERATED_ERROR * intervalSeconds;
    this.#reachSeconds = errorSeconds / CATCH_UP_RATE;
    this.#onPiece = onPiece;
    this.#apex = { seconds: first.seconds, value: first.value };
    this.#startSeconds = this.#cornerSeconds = first.seconds;
  }

  read(reading: LineReading): void {
    if (!this.isSmoothed) {
      this.#settle(reading);
      return;
    }
    const { seconds, tick, value, isExact } = reading;
    const waiting = this.#waiting;
    this.#originSeconds = Math.min(this.#originSeconds, seconds - tick * this.#intervalSeconds);
    // Of the readings of a counter that stands still, only the first and the last say anything.
    const isRepeat = waiting.length > 0 && waiting.at(waiting.length - FIELDS + VALUE) === value;
    if (isRepeat && this.#wasRepeat) waiting.length -= FIELDS;
    this.#wasRepeat = isRepeat;
    waiting.push(seconds);
    waiting.push(tick);
    waiting.push(value);
    waiting.push(isExact ? 0 : this.#staleness.lagSeconds);
    while (waiting.at(SECONDS) < seconds - this.#reachSeconds) this.#addNextGate(Number.POSITIVE_INFINITY);
  }

  finish(last: LinePoint): void {
    while (this.#waiting.length > 0) this.#addNextGate(last.seconds);
    this.#addCeiling(last);
    for (const corner of this.#ceiling) this.#settle(corner);
  }

  #addNextGate(endSeconds: number): void {
    const seconds = this.#waiting.at(SECONDS);
    const tick = this.#waiting.at(TICK);
    const value = this.#waiting.at(VALUE);
    const lag = this.#waiting.at(LAG);
    this.#waiting.dropOldest(FIELDS);
    const step = this.#staleness.stepSeconds;
    // A reading is dated at the middle of its read, which began no sooner than it was due.
    const late = seconds - tick * this.#intervalSeconds - this.#originSeconds;
    const nearEnd = Math.max(
      1 - Math.min(seconds - this.#startSeconds, endSeconds - seconds) / this.#reachSeconds,
      0,
    );
    const doubt = late + nearEnd * END_ERROR_SECONDS;
    this.#laterFloor.push({ seconds: seconds + doubt + nearEnd * lag, value: value - nearEnd * step });
    this.#addCeiling({ seconds: seconds - doubt - lag, value: value + step });
  }

  #addCeiling(corner: LinePoint): void {
    while ((this.#laterFloor[0]?.seconds ?? Number.NaN) <= corner.seconds)
      this.#addCorner(this.#laterFloor.shift() as LinePoint, FLOOR);
    this.#addCorner(corner, CEILING);
  }

  /** The funnel algorithm for the shortest path through a corridor. */
  #addCorner(corner: LinePoint, side: typeof CEILING | typeof FLOOR): void {
    if (corner.seconds < this.#cornerSeconds) return;
    this.#cornerSeconds = corner.seconds;
    const own = side === CEILING ? this.#ceiling : this.#floor;
    const other = side === CEILING ? this.#floor : this.#ceiling;
    while (own.length > 0 && side * sideOf(own.at(-2) ?? this.#apex, own.at(-1) as LinePoint, corner) <= 0)
      own.pop();
    while (own.length === 0 && other[0] && side * sideOf(this.#apex, other[0], corner) <= 0)
      this.#settle(other.shift() as LinePoint);
    own.push(corner);
  }

  #settle(point: LinePoint): void {
    if (point.seconds <= this.#apex.seconds) return;
    this.#onPiece(this.#apex, point);
    this.#apex.seconds = point.seconds;
    this.#apex.value = point.value;
  }
}
