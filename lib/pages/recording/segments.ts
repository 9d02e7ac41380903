import { END, HIGH, LOW, MEAN, START, STRIDE } from '../../export/recording-data.js';
import { inflate } from '../inflate.js';

export type ViewRange = readonly [from: number, to: number];
/** A value for each column of pixels. Null is a gap. */
type Pixels = (number | null)[];

export interface Envelope {
  readonly low: Pixels;
  readonly high: Pixels;
  readonly mean: Pixels;
}

/** Times are rounded to whole microseconds. */
const TOUCH_SECONDS = 0.6e-6;

/** The segments of every line of the page. */
export class SegmentTable {
  readonly #fields: Float64Array[];

  static async unpack(base64: string): Promise<SegmentTable> {
    return new SegmentTable(new Float64Array(await inflate(base64).arrayBuffer()));
  }

  constructor(packed: Float64Array) {
    const count = packed.length / STRIDE;
    this.#fields = Array.from({ length: STRIDE }, (_, field) =>
      packed.subarray(field * count, (field + 1) * count),
    );
    let micros = 0;
    for (let index = 0; index < count; index++) {
      for (const field of [START, END]) {
        micros += this.#at(field, index);
        packed[field * count + index] = micros / 1e6;
      }
    }
  }

  /** Every segment marks each column that it touches, so no spike is too narrow to be drawn. */
  envelope(lines: readonly ViewRange[], [from, to]: ViewRange, columns: number): Envelope {
    const low = new Float64Array(columns).fill(Infinity);
    const high = new Float64Array(columns).fill(-Infinity);
    const area = new Float64Array(columns);
    const weight = new Float64Array(columns);
    const perSecond = columns / (to - from);
    for (const [first, after] of lines) {
      for (let index = first; index < after; index++) {
        const start = (this.#at(START, index) - from) * perSecond;
        const end = (this.#at(END, index) - from) * perSecond;
        if (start > columns) break;
        if (end < 0) continue;
        const left = Math.min(Math.max(Math.floor(start), 0), columns - 1);
        const right = Math.min(Math.max(Math.ceil(end), left + 1), columns);
        for (let column = left; column < right; column++) {
          const overlap = Math.max(Math.min(end, column + 1) - Math.max(start, column), 1e-9);
          low[column] = Math.min(low[column] as number, this.#at(LOW, index));
          high[column] = Math.max(high[column] as number, this.#at(HIGH, index));
          area[column] = (area[column] as number) + overlap * this.#at(MEAN, index);
          weight[column] = (weight[column] as number) + overlap;
        }
      }
    }
    const pixels = (values: Float64Array) =>
      Array.from(values, (value) => (Number.isFinite(value) ? value : null));
    return {
      low: pixels(low),
      high: pixels(high),
      mean: pixels(area.map((sum, column) => sum / (weight[column] as number))),
    };
  }

  /** Visits what lies within the range of each of a line's segments. */
  within(
    [first, after]: ViewRange,
    [from, to]: ViewRange,
    visit: (start: number, end: number, low: number, high: number, mean: number) => void,
  ): void {
    for (let index = first; index < after && this.#at(START, index) <= to + TOUCH_SECONDS; index++) {
      const start = Math.max(this.#at(START, index), from);
      const end = Math.min(this.#at(END, index), to);
      // A gauge's last reading lasts no time. Any other segment that only touches the range is not in it.
      const isInstant = this.#at(START, index) === this.#at(END, index);
      if (end - start > TOUCH_SECONDS || (isInstant && end - start > -TOUCH_SECONDS))
        visit(
          start,
          Math.max(start, end),
          this.#at(LOW, index),
          this.#at(HIGH, index),
          this.#at(MEAN, index),
        );
    }
  }

  #at(field: number, index: number): number {
    return (this.#fields[field] as Float64Array)[index] as number;
  }
}
