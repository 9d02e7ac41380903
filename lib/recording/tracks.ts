// From readings to spans of time, each with one value.
import { highestRateOf, limitsAt, type RateLimits, rateOf, stalenessOf } from '../metrics/rates.js';
import { CounterLine, type LinePoint, type LineSetup, NumberQueue } from './counter-line.js';
import type { Entry, EntrySink, Header, Readings } from './entries.js';
import { CPU_COLUMNS, type Series, seriesOf, TASK_CLOCK } from './series.js';
import type { SpanSink } from './span-sink.js';

/** One object is used for every value, since V8 would allocate for each number that is passed by itself. */
interface TrackReading {
  seconds: number;
  tick: number;
  value: number;
  /** The task clock, for CPU time where that is counted, and otherwise NaN. */
  clockSeconds: number;
}

/** One series of one target. */
interface Track {
  read(reading: TrackReading): void;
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

  read({ seconds, tick, value }: TrackReading): void {
    if (seconds >= this.#seconds) {
      const end = tick - this.#tick > 1 ? Math.min(seconds, this.#seconds + this.#intervalSeconds) : seconds;
      this.#sink.span(this.#seconds, end, this.#value);
      if (end < seconds) {
        this.#sink.missed?.(end, seconds);
        this.#sink.gap(end, seconds, Number.NaN);
      }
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

/** A steady line is settled only when it bends. With this many gaps waiting for that, it is ended and begun anew. */
const MOST_WAITING_GAPS = 512;

/** Gives a counter's rates, from the readings' own times. */
class CounterTrack implements Track {
  readonly #sink: SpanSink;
  readonly #limits: RateLimits;
  readonly #setup: LineSetup;
  #line: CounterLine | undefined;
  #total = 0;
  #value = Number.NaN;
  #clockSeconds = Number.NaN;
  /** How much more the task clock has gained than the counter. The line follows the clock. */
  #clockLead = 0;
  // These three are changed in place, so that a reading leaves no garbage.
  readonly #last = { seconds: Number.NaN, tick: 0, value: 0, isExact: false };
  /** The newest reading that ends a span. It is held back because the last one before a gap or the end takes its place. */
  readonly #edge = { ...this.#last };
  /** The newest span, held back because it may have to give room to one that passes the bound. */
  readonly #held = { start: Number.NaN, end: Number.NaN, rate: Number.NaN };
  /** False while the edge is still the line's first reading. */
  #hasEdge = false;
  /** What the held span had no room for. */
  #carry = 0;
  /** The start and end of each gap that no span has passed yet. */
  readonly #gaps = new NumberQueue();

  constructor(limits: RateLimits, setup: LineSetup, sink: SpanSink) {
    this.#sink = sink;
    this.#limits = limits;
    this.#setup = setup;
  }

  read({ seconds, tick, value, clockSeconds }: TrackReading): void {
    const last = this.#last;
    const gain = value - this.#value;
    const clockGain = clockSeconds - this.#clockSeconds;
    const { shortestSeconds } = this.#limits;
    // There is no line to go on with at the first reading, or after the counter was reset.
    const line = gain >= 0 && seconds >= last.seconds ? this.#line : undefined;
    if (!line) this.#flush();
    if (line && tick - last.tick > 1 && seconds - last.seconds >= shortestSeconds) {
      this.#gaps.push(last.seconds);
      this.#gaps.push(seconds);
      this.#sink.missed?.(last.seconds, seconds);
      if (this.#hasEdge) this.#moveEdge();
    }
    this.#value = value;
    this.#clockSeconds = clockSeconds;
    last.isExact = clockGain >= 0 && line?.isSmoothed === true;
    if (last.isExact) this.#clockLead += clockGain - gain;
    last.seconds = seconds;
    last.tick = tick;
    last.value = value + this.#clockLead;
    if (!line) {
      this.#beginLine();
      return;
    }
    this.#total += gain;
    if (seconds - this.#edge.seconds < shortestSeconds) return;
    if (this.#hasEdge) line.read(this.#edge);
    this.#moveEdge();
    this.#hasEdge = true;
    if (this.#gaps.length < 2 * MOST_WAITING_GAPS) return;
    this.#flush();
    this.#beginLine();
  }

  finish(): void {
    this.#flush();
    this.#sink.finish?.({ total: this.#total, highestRate: this.#limits.highestRate });
  }

  #moveEdge(): void {
    this.#edge.seconds = this.#last.seconds;
    this.#edge.tick = this.#last.tick;
    this.#edge.value = this.#last.value;
    this.#edge.isExact = this.#last.isExact;
  }

  #beginLine(): void {
    this.#moveEdge();
    this.#hasEdge = false;
    this.#line = new CounterLine(this.#setup, this.#last, (from, to) => this.#addSpan(from, to));
  }

  #flush(): void {
    this.#line?.finish(this.#last);
    this.#release();
    this.#held.start = this.#held.end = this.#held.rate = Number.NaN;
    this.#carry = 0;
  }

  /** A span that passes the bound begins earlier, as far back as the one before. The next gets what is still over. */
  #addSpan(from: LinePoint, to: LinePoint): void {
    const { highestRate } = this.#limits;
    const held = this.#held;
    const end = to.seconds;
    if (held.rate === 0 && to.value === from.value) {
      held.end = end;
      return;
    }
    let start = from.seconds;
    let gain = Math.max(to.value - from.value, 0) + this.#carry;
    const excess = gain - highestRate * (end - start);
    if (held.end === start && excess > 0) {
      start = Math.max(start - excess / (highestRate - held.rate), held.start);
      gain += (held.end - start) * held.rate;
      held.end = start;
    }
    this.#release();
    held.start = start;
    held.end = end;
    held.rate = rateOf(gain, end - start, highestRate);
    this.#carry = Math.max(gain - highestRate * (end - start) - this.#carry, 0);
  }

  /** Hands over the held span, cut at the edges of gaps. */
  #release(): void {
    const { end, rate } = this.#held;
    const gaps = this.#gaps;
    for (let { start } = this.#held; start < end; ) {
      const isInGap = gaps.length > 0 && gaps.at(0) <= start;
      const edge = gaps.length > 0 ? gaps.at(isInGap ? 1 : 0) : end;
      const until = Math.min(end, edge);
      if (isInGap) this.#sink.gap(start, until, rate);
      else this.#sink.span(start, until, rate);
      if (isInGap && until === edge) gaps.dropOldest(2);
      start = until;
    }
  }
}

/** Over 1 ms, one busy core reads as 0, 0, 0 and 4. */
const SHORTEST_CPU_SECONDS = 0.008;

function newTrack(series: Series, kind: string, header: Header, sink: SpanSink): Track {
  if (!series.isRate) return new GaugeTrack(series, sink);
  const { columns, intervalSeconds } = series;
  const column = columns[0] as string;
  const highestRate = highestRateOf(column, kind, header.cpus);
  const limits = limitsAt(intervalSeconds, highestRate);
  if (!Number.isFinite(highestRate)) return new CounterTrack(limits, { intervalSeconds }, sink);
  if (header.tickSeconds === undefined) {
    // A recording of version 1 does not give the scheduler's tick, so its readings are taken as they are.
    const shortestSeconds = Math.max(
      limits.shortestSeconds,
      CPU_COLUMNS.includes(column) ? SHORTEST_CPU_SECONDS : 0,
    );
    return new CounterTrack({ highestRate, shortestSeconds }, { intervalSeconds }, sink);
  }
  const { lagSeconds, stepSeconds } = stalenessOf(column, kind, header.tickSeconds);
  // Each column of a sum is rounded by itself.
  const staleness = { lagSeconds, stepSeconds: stepSeconds * columns.length };
  return new CounterTrack(limits, { intervalSeconds, staleness }, sink);
}

function sumOf({ columns }: Readings, series: Series): Float64Array | undefined {
  const [first, ...rest] = series.columns.map((name) => columns[name]);
  if (!first || rest.length === 0) return first;
  const sum = first.slice();
  for (const values of rest) {
    for (let row = 0; row < sum.length; row++)
      sum[row] = (sum[row] as number) + (values?.[row] ?? Number.NaN);
  }
  return sum;
}

/** Hands each target's series, as spans, to a sink of its own. It holds nothing of a target that has ended. */
export class Tracker implements EntrySink {
  readonly #header: Header;
  readonly #open: (targetId: number, series: Series) => SpanSink;
  readonly #seriesByKind = new Map<string | undefined, readonly Series[]>();
  readonly #targets = new Map<number, { kind: string; tracks: (Track | undefined)[] }>();
  readonly #reading: TrackReading = {
    seconds: Number.NaN,
    tick: Number.NaN,
    value: Number.NaN,
    clockSeconds: Number.NaN,
  };

  /** `open` is called at the first value that is not absent. */
  constructor(header: Header, open: (targetId: number, series: Series) => SpanSink) {
    this.#header = header;
    this.#open = open;
    for (const kind of [undefined, ...(header.children ?? []).map(({ kind }) => kind)])
      this.#seriesByKind.set(kind, seriesOf(header, kind));
  }

  /** The series of the children of one kind, or without a kind those of the other targets. */
  seriesOf(childKind: string | undefined): readonly Series[] {
    return this.#seriesByKind.get(childKind) ?? [];
  }

  add(entry: Entry): void {
    if (entry.type === 'target' && !this.#targets.has(entry.id))
      this.#targets.set(entry.id, { kind: entry.kind, tracks: [] });
    if (entry.type === 'readings') this.#read(entry);
    if (entry.type === 'ended') this.#end(entry.id);
  }

  finish(): void {
    for (const id of this.#targets.keys()) this.#end(id);
  }

  #read(readings: Readings): void {
    const { length, targetIds, timeSeconds, ticks } = readings;
    const targets = Array.from(targetIds, (id) => this.#targets.get(id));
    const reading = this.#reading;
    for (const [index, series] of this.seriesOf(readings.childKind).entries()) {
      const values = sumOf(readings, series);
      const clockMs = series.name === 'cpu' ? readings.columns[TASK_CLOCK] : undefined;
      for (let row = 0; values && row < length; row++) {
        const target = targets[row];
        if (!target || !Number.isFinite(values[row])) continue;
        reading.seconds = timeSeconds[row] as number;
        reading.tick = ticks[row] as number;
        reading.value = (values[row] as number) * series.scale;
        reading.clockSeconds = clockMs ? (clockMs[row] as number) / 1000 : Number.NaN;
        target.tracks[index] ??= newTrack(
          series,
          target.kind,
          this.#header,
          this.#open(targetIds[row] as number, series),
        );
        target.tracks[index].read(reading);
      }
    }
  }

  #end(id: number): void {
    for (const track of this.#targets.get(id)?.tracks ?? []) track?.finish();
    this.#targets.delete(id);
  }
}
