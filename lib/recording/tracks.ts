// From readings to spans of time, each with one value.
import type { Series } from './series.js';

export interface SpanSink {
  span(startSeconds: number, endSeconds: number, value: number): void;
  /** Readings were due here and are missing. A counter still gives its mean rate; a gauge gives NaN. */
  gap(startSeconds: number, endSeconds: number, meanRate: number): void;
  finish?(): void;
}

/** One series of one target. */
export interface Track {
  read(seconds: number, tick: number, value: number): void;
  finish(): void;
}

/** A level holds until the next reading, or until one is missed. */
class GaugeTrack implements Track {
  readonly #sink: SpanSink;
  readonly #intervalSeconds: number;
  #seconds = Number.NaN;
  #tick = Number.NaN;
  #value = Number.NaN;

  constructor({ intervalSeconds }: Series, sink: SpanSink) {
    this.#sink = sink;
    this.#intervalSeconds = intervalSeconds;
  }

  read(seconds: number, tick: number, value: number): void {
    if (seconds >= this.#seconds) {
      const end = tick - this.#tick > 1 ? Math.min(seconds, this.#seconds + this.#intervalSeconds) : seconds;
      this.#sink.span(this.#seconds, end, this.#value);
      if (end < seconds) this.#sink.gap(end, seconds, Number.NaN);
    }
    this.#seconds = seconds;
    this.#tick = tick;
    this.#value = value;
  }

  finish(): void {
    this.#sink.span(this.#seconds, this.#seconds, this.#value);
    this.#sink.finish?.();
  }
}

/** Where a span begins. `seconds` is NaN if there is no such span. */
interface Start {
  seconds: number;
  value: number;
  isGap: boolean;
}

type Point = Pick<Start, 'seconds' | 'value'>;

const rateBetween = (start: Point, end: Point) => (end.value - start.value) / (end.seconds - start.seconds);

/**
 * Rates come from the readings' own times. Two readings can be a moment apart, as a target's last two are, so too
 * short a span, or an impossible one, joins its neighbour. For that, the newest two spans are held back.
 */
class CounterTrack implements Track {
  readonly #sink: SpanSink;
  readonly #shortestSeconds: number;
  readonly #highestRate: number;
  /** It ends where the held span begins. */
  readonly #earlier: Start = { seconds: Number.NaN, value: 0, isGap: false };
  readonly #held: Start = { seconds: Number.NaN, value: 0, isGap: false };
  /** Where the held span ends, and the next begins. */
  readonly #edge = { seconds: Number.NaN, value: 0 };
  readonly #last = { seconds: Number.NaN, value: 0, tick: 0 };

  constructor({ shortestSeconds, highestRate }: Series, sink: SpanSink) {
    this.#sink = sink;
    this.#shortestSeconds = shortestSeconds;
    this.#highestRate = highestRate;
  }

  read(seconds: number, tick: number, value: number): void {
    const last = this.#last;
    if (!(seconds >= last.seconds && value >= last.value)) {
      // The first reading, or a counter that was reset.
      this.#flush();
      this.#moveEdge(seconds, value);
    } else if (tick - last.tick > 1 && seconds - last.seconds >= this.#shortestSeconds) {
      if (!Number.isNaN(this.#held.seconds)) this.#moveEdge(last.seconds, last.value);
      this.#extend(seconds, value, true);
    } else if (seconds - this.#edge.seconds >= this.#shortestSeconds) {
      this.#extend(seconds, value, false);
    }
    last.seconds = seconds;
    last.value = value;
    last.tick = tick;
  }

  finish(): void {
    this.#flush();
    this.#sink.finish?.();
  }

  get #isHeldImpossible(): boolean {
    return rateBetween(this.#held, this.#edge) > this.#highestRate;
  }

  #extend(endSeconds: number, endValue: number, isGap: boolean): void {
    const held = this.#held;
    if (this.#isHeldImpossible) {
      held.isGap ||= isGap;
    } else {
      this.#release(this.#earlier, held);
      this.#earlier.seconds = held.seconds;
      this.#earlier.value = held.value;
      this.#earlier.isGap = held.isGap;
      held.seconds = this.#edge.seconds;
      held.value = this.#edge.value;
      held.isGap = isGap;
    }
    this.#moveEdge(endSeconds, endValue);
  }

  #flush(): void {
    const { seconds, value } = this.#last;
    if (Number.isNaN(this.#held.seconds)) this.#extend(seconds, value, false);
    else this.#moveEdge(seconds, value);
    if (this.#isHeldImpossible && !Number.isNaN(this.#earlier.seconds)) {
      this.#earlier.isGap ||= this.#held.isGap;
      this.#release(this.#earlier, this.#edge);
      this.#held.seconds = Number.NaN;
    } else {
      this.#release(this.#earlier, this.#held);
      this.#release(this.#held, this.#edge);
    }
  }

  #moveEdge(seconds: number, value: number): void {
    this.#edge.seconds = seconds;
    this.#edge.value = value;
  }

  #release(start: Start, end: Point): void {
    if (end.seconds > start.seconds) {
      if (start.isGap) this.#sink.gap(start.seconds, end.seconds, rateBetween(start, end));
      else this.#sink.span(start.seconds, end.seconds, rateBetween(start, end));
    }
    start.seconds = Number.NaN;
  }
}

export const newTrack = (series: Series, sink: SpanSink): Track =>
  series.isRate ? new CounterTrack(series, sink) : new GaugeTrack(series, sink);
