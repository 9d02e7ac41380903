import type { PackedPoints } from '../../export/overlay-points.js';
import { firstWhere } from '../processes/bisect.js';
import type { ViewRange } from '../recording/segments.js';

/** The cursor takes in the events within this many pixels of it. */
const REACH_PIXELS = 3;

/** Events in the order of their times, each with a value. */
export class Points {
  readonly seconds: readonly number[];
  readonly values: readonly number[];

  constructor({ steps, values }: PackedPoints) {
    let micros = 0;
    this.seconds = steps.map((step) => {
      micros += step;
      return micros / 1e6;
    });
    this.values = values;
  }

  /** The index of the first in a range, and the one after the last. */
  within([from, to]: ViewRange): [number, number] {
    return [firstWhere(this.seconds, (time) => time >= from), firstWhere(this.seconds, (time) => time > to)];
  }

  /** The indexes of those in view that the cursor is on, or else of those at the time nearest to it. */
  near(cursor: number, range: ViewRange, pixels: number): number[] {
    const reach = (REACH_PIXELS * (range[1] - range[0])) / pixels;
    let [first, after] = this.within([
      Math.max(cursor - reach, range[0]),
      Math.min(cursor + reach, range[1]),
    ]);
    if (first === after) {
      const [nearest] = [this.seconds[first - 1], this.seconds[first]]
        .filter((time): time is number => time !== undefined && time >= range[0] && time <= range[1])
        .sort((a, b) => Math.abs(a - cursor) - Math.abs(b - cursor));
      if (nearest !== undefined) [first, after] = this.within([nearest, nearest]);
    }
    return Array.from({ length: after - first }, (_, at) => first + at);
  }
}
