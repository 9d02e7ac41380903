import type { SpanSink } from '../recording/span-sink.js';
import { END, HIGH, LOW, MEAN, START, STRIDE } from './recording-data.js';

/** Spans in order of time, where neighbours have become one segment that keeps their lowest and highest value. */
export class Segments {
  count = 0;
  #cells = new Float64Array(STRIDE);

  get cells(): Float64Array {
    return this.#cells.subarray(0, this.count * STRIDE);
  }

  /** Returns how many segments that added: 0 or 1. */
  add(start: number, end: number, low: number, high: number, mean: number, widthSeconds: number): number {
    const cells = this.#cells;
    const last = (this.count - 1) * STRIDE;
    if (last >= 0) {
      const lastStart = cells[last + START] as number;
      const lastEnd = cells[last + END] as number;
      const isSame =
        start === lastEnd && low === high && cells[last + LOW] === low && cells[last + HIGH] === high;
      // A gap stays one unless it is far narrower than a segment.
      if (isSame || (end - lastStart <= widthSeconds && start - lastEnd <= widthSeconds / 8)) {
        const share = end > start ? (end - start) / (end - start + (lastEnd - lastStart)) : 0;
        cells[last + END] = end;
        cells[last + LOW] = Math.min(cells[last + LOW] as number, low);
        cells[last + HIGH] = Math.max(cells[last + HIGH] as number, high);
        cells[last + MEAN] = (cells[last + MEAN] as number) + (mean - (cells[last + MEAN] as number)) * share;
        return 0;
      }
    }
    if (cells.length === this.count * STRIDE) {
      this.#cells = new Float64Array(cells.length * 2);
      this.#cells.set(cells);
    }
    const at = this.count++ * STRIDE;
    this.#cells[at + START] = start;
    this.#cells[at + END] = end;
    this.#cells[at + LOW] = low;
    this.#cells[at + HIGH] = high;
    this.#cells[at + MEAN] = mean;
    return 1;
  }

  widen(widthSeconds: number): void {
    // It is done in place: no segment is written before it has been read.
    const old = this.cells;
    const at = (index: number) => old[index] as number;
    this.count = 0;
    for (let i = 0; i < old.length; i += STRIDE)
      this.add(at(i + START), at(i + END), at(i + LOW), at(i + HIGH), at(i + MEAN), widthSeconds);
    // The timeline of a target that has ended only ever shrinks, and must give its room back.
    if (this.count > 0 && this.#cells.length > 8 * this.cells.length) this.#cells = this.cells.slice();
  }
}

export interface Timeline {
  readonly targetId: number;
  readonly series: string;
  readonly read: Segments;
  /** A counter's mean rate over each gap. */
  readonly bridged: Segments;
}

const MOST_SEGMENTS = 250_000;

/** Every series of every target, within one budget. When that is spent, all segments become twice as wide. */
export class Timelines {
  readonly all: Timeline[] = [];
  /** 0 while every reading is kept. */
  widthSeconds = 0;
  readonly #leastWidthSeconds: number;
  #count = 0;

  constructor(intervalSeconds: number) {
    this.#leastWidthSeconds = 2.5 * intervalSeconds;
  }

  open(targetId: number, series: string): SpanSink {
    const timeline = { targetId, series, read: new Segments(), bridged: new Segments() };
    this.all.push(timeline);
    return {
      span: (start, end, value) => this.#add(timeline.read, start, end, value),
      gap: (start, end, rate) => this.#add(timeline.bridged, start, end, rate),
    };
  }

  #add(segments: Segments, start: number, end: number, value: number): void {
    if (Number.isNaN(value)) return;
    this.#count += segments.add(start, end, value, value, value, this.widthSeconds);
    // However wide they are, each timeline needs one of each kind.
    if (this.#count <= MOST_SEGMENTS + 4 * this.all.length) return;
    this.widthSeconds = 2 * this.widthSeconds || this.#leastWidthSeconds;
    this.#count = 0;
    for (const one of this.all.flatMap(({ read, bridged }) => [read, bridged])) {
      one.widen(this.widthSeconds);
      this.#count += one.count;
    }
  }
}
