import type { LineData } from '../../export/recording-data.js';
import { type Figures, Statistics } from '../../recording/statistics.js';
import type { SegmentTable, ViewRange } from './segments.js';
import type { TimeView } from './view.js';

export interface FiguresInView extends Figures {
  /** They come from readings that were merged, so they take in a little beyond the view, and `p99` means nothing. */
  readonly isRough?: boolean;
}

/** The figures of each line within the view, worked out as the summary's are. */
export class ViewFigures {
  readonly #table: SegmentTable;
  readonly #view: TimeView;
  readonly #known = new Map<LineData, FiguresInView | undefined>();
  #range: ViewRange | undefined;

  constructor(table: SegmentTable, view: TimeView) {
    this.#table = table;
    this.#view = view;
  }

  /** A line that has no reading in view has none. */
  of(line: LineData | null | undefined): FiguresInView | undefined {
    const { range, whole } = this.#view;
    if (!line || range === whole) return line ?? undefined;
    if (range !== this.#range) this.#known.clear();
    this.#range = range;
    if (!this.#known.has(line)) this.#known.set(line, this.#workOut(line, range));
    return this.#known.get(line);
  }

  #workOut(line: LineData, range: ViewRange): FiguresInView | undefined {
    let means: Figures | undefined;
    const statistics = new Statistics((figures) => {
      means = figures;
    });
    let [total, peak, peakAtSeconds, isRough] = [0, -Infinity, 0, false];
    for (const segments of [line.read, line.bridged]) {
      this.#table.within(segments, range, (start, end, low, high, mean) => {
        statistics.span(start, end, mean);
        total += (end - start) * mean;
        isRough ||= low < high;
        if (high > peak) [peak, peakAtSeconds] = [high, start];
      });
    }
    statistics.finish();
    // The time of the highest reading of all is known even where readings were merged.
    if (line.peakAtSeconds >= range[0] && line.peakAtSeconds < range[1]) ({ peakAtSeconds } = line);
    return means && { ...means, peak, peakAtSeconds, isRough, ...(line.total !== undefined && { total }) };
  }
}
