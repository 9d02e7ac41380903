import type { Cost, Entry, EntrySink, Header, Losses, Readings, RecordedTarget } from './entries.js';
import { type Series, seriesOf } from './series.js';
import { type Figures, Statistics } from './statistics.js';
import { Tracker } from './tracker.js';

export interface TargetSummary extends RecordedTarget {
  readonly readings: number;
  readonly firstSeconds: number;
  readonly lastSeconds: number;
  readonly series: Readonly<Record<string, Figures & { readonly unit: string }>>;
  /** By event: the mean share of the time for which it had a counter. */
  readonly coverage: Readonly<Record<string, number>>;
}

/** docs/recording.md explains each field. */
export interface Summary extends Header {
  readonly schemaVersion: 1;
  readonly fromSeconds?: number;
  readonly toSeconds?: number;
  readonly readings: number;
  readonly lost: Losses;
  readonly cost?: Cost;
  readonly warnings: readonly string[];
  /** The busiest first. */
  readonly targets: readonly TargetSummary[];
}

interface Tally {
  target: RecordedTarget;
  readings: number;
  firstSeconds: number;
  lastSeconds: number;
  readonly figures: Map<Series, Figures>;
  readonly coverage: Map<string, { sum: number; count: number }>;
}

export class Summarizer implements EntrySink {
  readonly #header: Header;
  readonly #series: readonly Series[];
  readonly #tracker: Tracker;
  readonly #tallies = new Map<number, Tally>();
  readonly #lost: Losses = { missed: 0, dropped: 0, discarded: 0 };
  #cost: Cost | undefined;

  constructor(header: Header) {
    this.#header = header;
    this.#series = seriesOf(header);
    this.#tracker = new Tracker(
      this.#series,
      (id, series) =>
        new Statistics(series.isRate, (figures) => this.#tallies.get(id)?.figures.set(series, figures)),
    );
  }

  add(entry: Entry): void {
    this.#tracker.add(entry);
    if (entry.type === 'readings') {
      this.#count(entry);
    } else if (entry.type === 'target') {
      const { type: _, timeSeconds: __, ...target } = entry;
      const fresh = {
        readings: 0,
        firstSeconds: Infinity,
        lastSeconds: -Infinity,
        figures: new Map(),
        coverage: new Map(),
      };
      this.#tallies.set(target.id, { ...(this.#tallies.get(target.id) ?? fresh), target });
    } else if (entry.type === 'lost') {
      for (const kind of ['missed', 'dropped', 'discarded'] as const) this.#lost[kind] += entry[kind];
    } else if (entry.type === 'stopped') {
      this.#cost = entry.cost;
    }
  }

  finish(): void {
    this.#tracker.finish();
  }

  /** After `finish`. */
  summary(warnings: readonly string[]): Summary {
    const targets = [...this.#tallies.values()]
      .filter(({ readings }) => readings > 0)
      .map((tally) => this.#conclude(tally));
    const load = ({ series }: TargetSummary) => {
      const figures = series[this.#series[0]?.name ?? ''];
      return figures?.total ?? figures?.mean ?? -1;
    };
    const extent = targets.length > 0 && {
      fromSeconds: targets.reduce((least, target) => Math.min(least, target.firstSeconds), Infinity),
      toSeconds: targets.reduce((most, target) => Math.max(most, target.lastSeconds), -Infinity),
    };
    return {
      schemaVersion: 1,
      ...this.#header,
      ...extent,
      readings: targets.reduce((sum, { readings }) => sum + readings, 0),
      lost: this.#lost,
      cost: this.#cost,
      warnings,
      targets: targets.sort((a, b) => load(b) - load(a)),
    };
  }

  #count({ length, targetIds, timeSeconds, coverage }: Readings): void {
    const events = Object.entries(coverage);
    for (let row = 0; row < length; row++) {
      const tally = this.#tallies.get(targetIds[row] as number);
      if (!tally) continue;
      tally.readings++;
      tally.firstSeconds = Math.min(tally.firstSeconds, timeSeconds[row] as number);
      tally.lastSeconds = Math.max(tally.lastSeconds, timeSeconds[row] as number);
      for (const [name, shares] of events) {
        if (Number.isNaN(shares[row])) continue;
        const { sum, count } = tally.coverage.get(name) ?? { sum: 0, count: 0 };
        tally.coverage.set(name, { sum: sum + (shares[row] as number), count: count + 1 });
      }
    }
  }

  #conclude({ target, figures, coverage, ...extent }: Tally): TargetSummary {
    const series: Record<string, Figures & { unit: string }> = {};
    const unavailable = { ...target.unavailable };
    for (const one of this.#series) {
      const found = figures.get(one);
      if (found) series[one.name] = { unit: one.unit, ...found };
      else for (const column of one.columns) unavailable[column] ??= 'it was read too few times';
    }
    const shares = [...coverage].map(([name, { sum, count }]) => [name, sum / count]);
    return { ...target, unavailable, ...extent, series, coverage: Object.fromEntries(shares) };
  }
}
