import { type WriteKind, writeKindOf } from '../metrics/method.js';
import { FAMILIES } from '../metrics/table.js';
import type {
  Cost,
  Entry,
  EntrySink,
  Header,
  Losses,
  Mark,
  Outcome,
  Readings,
  RecordedTarget,
} from './entries.js';
import { ProcessCollector, type RecordedProcesses } from './process-collector.js';
import { type CollectedProfile, ProfileCollector } from './profile-collector.js';
import { EVERYTHING } from './select.js';
import type { Series } from './series.js';
import type { SpanSink } from './span-sink.js';
import { type Figures, Statistics } from './statistics.js';
import { Tracker } from './tracks.js';

export interface SeriesSummary extends Figures {
  readonly unit: string;
  /** Only for `io.writeBytes`. */
  readonly counts?: WriteKind;
}

export interface TargetSummary extends RecordedTarget {
  readonly readings: number;
  /** A parent that is here only for its children has no readings, and so no times. */
  readonly firstSeconds?: number;
  readonly lastSeconds?: number;
  readonly series: Readonly<Record<string, SeriesSummary>>;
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
  /** False if it is still being written, or its recorder was killed. */
  readonly finished: boolean;
  readonly cost?: Cost;
  /** Only for `run`. It is of the whole run, whatever range was chosen. */
  readonly outcome?: Outcome;
  /** Those that lived within the chosen range, with the use that falls within it. */
  readonly processes?: RecordedProcesses;
  /** The samples of the chosen range and targets. */
  readonly stacks?: CollectedProfile;
  /** Only if the chosen range has any, as when a trigger fired. */
  readonly marks?: readonly Mark[];
  readonly warnings: readonly string[];
  /** The busiest first. Each is followed by its children, a kind at a time and again the busiest first. */
  readonly targets: readonly TargetSummary[];
}

interface Tally {
  target: RecordedTarget;
  readings: number;
  firstSeconds: number;
  lastSeconds: number;
  childKind?: string;
  /** Each series that had a value. One that was read too few times has no figures. */
  readonly figures: Map<Series, Figures | undefined>;
  readonly coverage: Map<string, { sum: number; count: number }>;
}

export const WRITE_BYTES = 'io.writeBytes';

/** The series that say how busy a target is: its first, or if that is a flow of bytes, every such flow. */
export function leadingSeries(series: TargetSummary['series']): string[] {
  const names = Object.keys(series);
  const flows = names.filter((name) => series[name]?.unit === 'bytes/s');
  return flows[0] === names[0] ? flows : names.slice(0, 1);
}

/** The children of each parent, by kind, in the order in which they come. */
export function childrenByParent(
  targets: readonly TargetSummary[],
): Map<number, Map<string, TargetSummary[]>> {
  const parents = new Map<number, Map<string, TargetSummary[]>>();
  for (const target of targets) {
    if (target.parent === undefined) continue;
    const kinds = parents.get(target.parent) ?? new Map<string, TargetSummary[]>();
    parents.set(target.parent, kinds);
    if (!kinds.has(target.kind)) kinds.set(target.kind, []);
    kinds.get(target.kind)?.push(target);
  }
  return parents;
}

export class Summarizer implements EntrySink {
  readonly #header: Header;
  readonly #tracker: Tracker;
  readonly #processes: ProcessCollector | undefined;
  readonly #profile: ProfileCollector | undefined;
  readonly #tallies = new Map<number, Tally>();
  readonly #lost: Losses = { missed: 0, dropped: 0, discarded: 0 };
  readonly #marks: Mark[] = [];
  #outcome: Outcome | undefined;
  #stopped: { readonly cost?: Cost } | undefined;

  /**
   * `openAlso` gives another sink for each series, so that a page need not work out the same rates again.
   * `selection` is the one that the entries have been through.
   */
  constructor(
    header: Header,
    openAlso?: (targetId: number, series: Series) => SpanSink,
    selection = EVERYTHING,
  ) {
    this.#processes = header.processTable && new ProcessCollector(header, selection);
    this.#profile = header.profile && new ProfileCollector(header.profile, selection);
    this.#header = header;
    this.#tracker = new Tracker(header, (id, series) => {
      const figures = this.#tallies.get(id)?.figures.set(series, undefined);
      return new Statistics((found) => figures?.set(series, found), openAlso?.(id, series));
    });
  }

  add(entry: Entry): void {
    this.#tracker.add(entry);
    this.#processes?.add(entry);
    this.#profile?.add(entry);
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
    } else if (entry.type === 'mark') {
      const { type: _, timeSeconds: __, ...mark } = entry;
      this.#marks.push(mark);
    } else if (entry.type === 'outcome') {
      const { type: _, timeSeconds: __, ...outcome } = entry;
      this.#outcome = outcome;
    } else if (entry.type === 'stopped') {
      this.#stopped = entry;
    }
  }

  finish(): void {
    this.#tracker.finish();
  }

  /** After `finish`. */
  summary(warnings: readonly string[]): Summary {
    const tallies = [...this.#tallies.values()];
    const read = tallies.filter(({ readings }) => readings > 0);
    const extent = read.length > 0 && {
      fromSeconds: read.reduce((least, tally) => Math.min(least, tally.firstSeconds), Infinity),
      toSeconds: read.reduce((most, tally) => Math.max(most, tally.lastSeconds), -Infinity),
    };
    const targets = this.#ordered(tallies);
    const processes = this.#processes?.table();
    const stacks = this.#profile?.build({ targets, rows: processes?.rows, outcome: this.#outcome });
    return {
      schemaVersion: 1,
      ...this.#header,
      ...extent,
      readings: read.reduce((sum, { readings }) => sum + readings, 0),
      lost: this.#lost,
      finished: this.#stopped !== undefined,
      cost: this.#stopped?.cost,
      outcome: this.#outcome,
      marks: this.#marks.length > 0 ? this.#marks : undefined,
      warnings: [...warnings, ...(this.#processes?.warnings ?? []), ...(this.#profile?.warnings ?? [])],
      targets,
      processes,
      stacks,
    };
  }

  #ordered(tallies: readonly Tally[]): TargetSummary[] {
    const ranked = tallies
      .map((tally) => {
        const target = this.#conclude(tally);
        return { target, load: this.#loadOf(target, tally.childKind) };
      })
      .sort((a, b) => b.load - a.load)
      .map(({ target }) => target);
    const children = childrenByParent(ranked.filter(({ readings }) => readings > 0));
    const { columns, children: families = [] } = this.#header;
    // Where only children were recorded, a parent that has none is listed for the reason that it gives.
    return ranked
      .filter(
        ({ id, parent, readings }) =>
          parent === undefined && (readings > 0 || children.has(id) || columns.length === 0),
      )
      .flatMap((parent) => [
        parent,
        ...families.flatMap(({ kind }) => children.get(parent.id)?.get(kind) ?? []),
      ]);
  }

  /** How busy it is, or how full a file system is. One that lacks the first series of its family comes last. */
  #loadOf({ series }: TargetSummary, childKind: string | undefined): number {
    if (!series[this.#tracker.seriesOf(childKind)[0]?.name ?? '']) return -1;
    const [size, available] = [series['fileSystem.sizeBytes'], series['fileSystem.availableBytes']];
    if (size && available) return 1 - available.mean / size.mean || 0;
    return leadingSeries(series).reduce(
      (sum, name) => sum + (series[name]?.total ?? series[name]?.mean ?? 0),
      0,
    );
  }

  #count({ childKind, length, targetIds, timeSeconds, coverage }: Readings): void {
    const events = Object.entries(coverage);
    for (let row = 0; row < length; row++) {
      const tally = this.#tallies.get(targetIds[row] as number);
      if (!tally) continue;
      tally.childKind = childKind;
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

  #conclude({
    target,
    childKind,
    figures,
    coverage,
    readings,
    firstSeconds,
    lastSeconds,
  }: Tally): TargetSummary {
    const series: Record<string, SeriesSummary> = {};
    // Of a parent whose own readings were not chosen, only why it lacks children is worth saying.
    const reasons = Object.entries(target.unavailable).filter(([name]) => readings > 0 || name in FAMILIES);
    const unavailable = Object.fromEntries(reasons);
    for (const one of readings > 0 ? this.#tracker.seriesOf(childKind) : []) {
      const found = figures.get(one);
      const counts = one.name === WRITE_BYTES && { counts: writeKindOf(target.method.io) };
      if (found) series[one.name] = { unit: one.unit, ...counts, ...found };
      // A child that never had a value, and gives no reason, is of a parent for which the column does not exist.
      else if (childKind === undefined || figures.has(one))
        for (const column of one.columns) unavailable[column] ??= 'it was read too few times';
    }
    const shares = [...coverage].map(([name, { sum, count }]) => [name, sum / count]);
    const extent = readings > 0 && { firstSeconds, lastSeconds };
    return { ...target, unavailable, readings, ...extent, series, coverage: Object.fromEntries(shares) };
  }
}
