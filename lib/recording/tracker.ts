import type { Entry, EntrySink, Readings } from './entries.js';
import type { Series } from './series.js';
import { newTrack, type SpanSink, type Track } from './tracks.js';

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
  readonly #series: readonly Series[];
  readonly #open: (targetId: number, series: Series) => SpanSink;
  readonly #tracks = new Map<number, (Track | undefined)[]>();

  /** `open` is called at the first value that is not absent. */
  constructor(series: readonly Series[], open: (targetId: number, series: Series) => SpanSink) {
    this.#series = series;
    this.#open = open;
  }

  add(entry: Entry): void {
    if (entry.type === 'readings') this.#read(entry);
    if (entry.type === 'ended') this.#end(entry.id);
  }

  finish(): void {
    for (const id of this.#tracks.keys()) this.#end(id);
  }

  #read(readings: Readings): void {
    const sums = this.#series.map((series) => sumOf(readings, series));
    for (let row = 0; row < readings.length; row++) {
      const id = readings.targetIds[row] as number;
      const tracks = this.#tracks.get(id) ?? this.#begin(id);
      for (let index = 0; index < sums.length; index++) {
        const value = sums[index]?.[row] ?? Number.NaN;
        if (!Number.isFinite(value)) continue;
        const series = this.#series[index] as Series;
        const track = tracks[index] ?? newTrack(series, this.#open(id, series));
        tracks[index] = track;
        track.read(readings.timeSeconds[row] as number, readings.ticks[row] as number, value * series.scale);
      }
    }
  }

  #begin(id: number): (Track | undefined)[] {
    const tracks = this.#series.map(() => undefined);
    this.#tracks.set(id, tracks);
    return tracks;
  }

  #end(id: number): void {
    for (const track of this.#tracks.get(id) ?? []) track?.finish();
    this.#tracks.delete(id);
  }
}
