// What overlay-data.ts hands to the browser, and the figures that both work out.

export interface PointFigures {
  readonly count: number;
  readonly mean: number;
  readonly p99: number;
  readonly peak: number;
  readonly peakAtSeconds: number;
}

/** So that they are short, times are whole microseconds since the time before. */
export interface PackedPoints {
  readonly steps: readonly number[];
  readonly values: readonly number[];
}

export interface PackedSeries extends PackedPoints {
  readonly name: string;
  /** Only if some points were left out: the figures of all of them. */
  readonly thinnedFrom?: PointFigures;
}

export interface OverlayData {
  readonly title: string;
  readonly notes: readonly string[];
  readonly series: readonly PackedSeries[];
  /** A label's value is the index of its text. */
  readonly labels: PackedPoints;
  /** Each once, the rarest first. */
  readonly texts: readonly string[];
}

/** Nothing if there are no points. */
export function figuresOf(seconds: readonly number[], values: readonly number[]): PointFigures | undefined {
  const count = values.length;
  if (count === 0) return undefined;
  const sorted = Float64Array.from(values).sort();
  const peak = sorted[count - 1] as number;
  return {
    count,
    mean: sorted.reduce((sum, value) => sum + value / count, 0),
    p99: sorted[Math.ceil((count * 99) / 100) - 1] as number,
    peak,
    peakAtSeconds: seconds[values.indexOf(peak)] as number,
  };
}
