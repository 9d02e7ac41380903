// The part of a recording that `--from`, `--to` and `--target` ask for.
import {
  columnsOf,
  type Entry,
  type Header,
  type Losses,
  type Readings,
  type TargetNote,
} from './entries.js';
import { addLosses, kindOf, type SelectionScope } from './kinds.js';

export interface ReportSelection {
  readonly fromSeconds: number;
  readonly toSeconds: number;
  /** Targets whose pid is one of these, or whose name holds one, and their children. Empty for all. */
  readonly targets: readonly string[];
}

export const EVERYTHING: ReportSelection = { fromSeconds: -Infinity, toSeconds: Infinity, targets: [] };

/** Whether `--target` names something that has this name and this id. */
export const isNamedBy = (targets: readonly string[], name: string, id?: number) =>
  targets.some((text) => name.includes(text) || `${id}` === text);

class TargetChooser implements SelectionScope {
  readonly hasRange: boolean;
  readonly #selection: ReportSelection;
  /** The latest note of each target that has not ended. */
  readonly #notes = new Map<number, TargetNote>();
  readonly #chosen = new Set<number>();
  /** Those that are chosen, and the parents of those. */
  readonly #announced = new Set<number>();

  constructor(selection: ReportSelection) {
    this.#selection = selection;
    this.hasRange = selection.fromSeconds > -Infinity || selection.toSeconds < Infinity;
  }

  isInRange(seconds: number): boolean {
    return seconds >= this.#selection.fromSeconds && seconds <= this.#selection.toSeconds;
  }

  overlaps(fromSeconds: number, toSeconds: number): boolean {
    return toSeconds >= this.#selection.fromSeconds && fromSeconds <= this.#selection.toSeconds;
  }

  isChosen(id: number): boolean {
    return this.#chosen.has(id);
  }

  admit(note: TargetNote): TargetNote[] {
    const { id, parent = -1 } = note;
    const wasKnown = this.#notes.has(id);
    this.#notes.set(id, note);
    if (this.#chosen.has(id) || !(this.#chosen.has(parent) || this.#matches(note)))
      return this.#announced.has(id) ? [note] : [];
    // A process that is chosen by the name it has after an exec can have children already.
    const children = wasKnown
      ? [...this.#notes.values()].filter((other) => other.parent === id && !this.#chosen.has(other.id))
      : [];
    const notes = [note, ...children];
    for (const chosen of notes) this.#chosen.add(chosen.id);
    const parentNote = this.#notes.get(parent);
    if (parentNote && !this.#announced.has(parent)) notes.unshift(parentNote);
    for (const announced of notes) this.#announced.add(announced.id);
    return notes;
  }

  release(id: number): boolean {
    this.#notes.delete(id);
    this.#chosen.delete(id);
    return this.#announced.delete(id);
  }

  #matches({ name, pid }: TargetNote): boolean {
    const { targets } = this.#selection;
    return targets.length === 0 || isNamedBy(targets, name, pid);
  }
}

interface LastReading {
  readonly tick: number;
  readonly seconds: number;
  /** How many ticks in the range had been empty by then. */
  readonly emptyTicks: number;
}

/** The readings that share an interval. */
interface TickSequence {
  /** When tick 0 fell due. No reading is early, so it is the earliest time that they imply. */
  originSeconds: number;
  latest: LastReading;
  readonly byTarget: Map<number, LastReading>;
}

/** Counts what was lost within a range from the ticks that its readings skip. The `lost` notes give the causes. */
class GapCounter {
  readonly #header: Header;
  readonly #selection: ReportSelection;
  readonly #scope: SelectionScope;
  readonly #sequences = new Map<number, TickSequence>();
  /** Readings that a chosen target lacks, at ticks at which another target was read. */
  #skippedReadings = 0;
  #causes: Losses = { missed: 0, dropped: 0, discarded: 0 };
  /** A loss is noted after its gap has ended, so notes count until there has been one later than this. */
  #lastGapEndSeconds: number;
  #lastNoteSeconds = -Infinity;

  constructor(header: Header, selection: ReportSelection, scope: SelectionScope) {
    this.#header = header;
    this.#selection = selection;
    this.#scope = scope;
    this.#lastGapEndSeconds = selection.toSeconds;
  }

  get losses(): Losses {
    const empty = [...this.#sequences.values()].reduce((sum, { latest }) => sum + latest.emptyTicks, 0);
    const missed = Math.min(empty, this.#causes.missed);
    const dropped = Math.min(empty - missed, this.#causes.dropped);
    return { missed, dropped, discarded: this.#skippedReadings + empty - missed - dropped };
  }

  add(entry: Entry): void {
    if (entry.type === 'readings') this.#read(entry);
    if (entry.type === 'ended')
      for (const { byTarget } of this.#sequences.values()) byTarget.delete(entry.id);
    if (entry.type !== 'lost' || entry.timeSeconds < this.#selection.fromSeconds) return;
    if (this.#lastNoteSeconds >= this.#lastGapEndSeconds) return;
    this.#causes = addLosses(this.#causes, entry);
    this.#lastNoteSeconds = entry.timeSeconds;
  }

  #read({ length, childKind, columns, targetIds, ticks, timeSeconds }: Readings): void {
    const all = columnsOf(this.#header, childKind);
    for (let row = 0; row < length; row++) {
      // A row belongs to the schedule of the values that it has.
      const column = all.find(({ name }) => !Number.isNaN(columns[name]?.[row] ?? Number.NaN)) ?? all[0];
      if (!column) return;
      const [id, tick, seconds] = [targetIds[row], ticks[row], timeSeconds[row]] as [number, number, number];
      this.#step(column.intervalSeconds, id, tick, seconds);
    }
  }

  #step(interval: number, id: number, tick: number, seconds: number): void {
    const sequence = this.#sequences.get(interval) ?? {
      originSeconds: Infinity,
      latest: { tick, seconds, emptyTicks: 0 },
      byTarget: new Map(),
    };
    this.#sequences.set(interval, sequence);
    sequence.originSeconds = Math.min(sequence.originSeconds, seconds - tick * interval);
    const skippedSince = (last: LastReading) => {
      const { fromSeconds: from, toSeconds: to } = this.#selection;
      if (tick - last.tick <= 1 || seconds < from || last.seconds > to) return 0;
      const tickAt = (time: number) => (time - sequence.originSeconds) / interval;
      const first = Math.max(last.tick + 1, from <= last.seconds ? 0 : Math.ceil(tickAt(from)));
      const final = Math.min(tick - 1, to >= seconds ? tick : Math.floor(tickAt(to)));
      if (final >= first) this.#lastGapEndSeconds = Math.max(this.#lastGapEndSeconds, seconds);
      return Math.max(final - first + 1, 0);
    };
    const { latest, byTarget } = sequence;
    if (tick > latest.tick)
      sequence.latest = { tick, seconds, emptyTicks: latest.emptyTicks + skippedSince(latest) };
    const { emptyTicks } = sequence.latest;
    const last = byTarget.get(id);
    if (last && this.#scope.isChosen(id))
      this.#skippedReadings += Math.max(skippedSince(last) - (emptyTicks - last.emptyTicks), 0);
    byTarget.set(id, { tick, seconds, emptyTicks });
  }
}

/** Whoever takes these entries has been told of a target, and of its parent, before any of its readings. */
export function* select(
  entries: Iterable<Entry>,
  selection: ReportSelection,
  header: Header,
): Generator<Entry> {
  const scope = new TargetChooser(selection);
  const gaps = scope.hasRange ? new GapCounter(header, selection, scope) : undefined;
  let timeSeconds = 0;
  for (const entry of entries) {
    gaps?.add(entry);
    for (const selected of kindOf(entry).select(entry, scope)) {
      if (selected.type === 'readings') timeSeconds = selected.timeSeconds.at(-1) ?? timeSeconds;
      yield selected;
    }
  }
  const losses = gaps?.losses;
  if (losses && losses.missed + losses.dropped + losses.discarded > 0)
    yield { type: 'lost', timeSeconds, ...losses };
}
