// Gathers a recording's process table, limited to what `--from`, `--to` and `--target` ask for.
import { formatCount } from '../metrics/format.js';
import type { ProcessRow, ProcessSpan, ProcessTable } from '../metrics/process-table.js';
import { ProcessTableBuilder } from '../processes/builder.js';
import { programOf } from '../processes/programs.js';
import { scaleSpan, shareWithin, stillAt, type TimeRange } from '../processes/spans.js';
import { livesWithin, unaccountedCpuWithin, useWithin } from '../processes/use.js';
import { type Entry, type Header, lastSecondsOf, type ProcessMethod, type TargetNote } from './entries.js';
import type { ReportSelection } from './select.js';

/** A row is written some time after its process changed its name. One written this long after a range is of a later one. */
const LATE_SECONDS = 2;

/** Its rows and its spans hold only the use that falls within its range. */
export interface RecordedProcesses extends ProcessTable, TimeRange {}

/** Its memory grows with the processes that live within the range, and not with the rest or with time. */
export class ProcessCollector {
  readonly #cgroup: string | undefined;
  readonly #targets: readonly string[];
  readonly #range: { fromSeconds: number; readonly toSeconds: number };
  readonly #builder = new ProcessTableBuilder();
  readonly #living = new Map<number, ProcessRow>();
  /** The latest span of each living process that ends by the end of the range. */
  readonly #latest = new Map<number, ProcessSpan>();
  /** For each process that went on after the range, a sign of that. Its row's peak may then be from later. */
  readonly #after = new Map<number, ProcessSpan>();
  /** The processes that `--target` matches, and their descendants. */
  readonly #chosen = new Set<number>();
  #choosesAll: boolean;
  #method: ProcessMethod | undefined;
  #lastSeconds = 0;
  #discarded = 0;
  #failure: string | undefined;

  constructor({ processTable }: Header, { fromSeconds, toSeconds, targets }: ReportSelection) {
    this.#cgroup = processTable?.cgroup;
    this.#targets = targets;
    this.#choosesAll = targets.length === 0;
    this.#range = { fromSeconds: Math.max(fromSeconds, 0), toSeconds };
  }

  get warnings(): string[] {
    const stalled = 'the recording lacks processes that began and ended while its output was stalled';
    return [
      ...(this.#discarded > 0 ? [`${stalled}: ${formatCount(this.#discarded)}.`] : []),
      ...(this.#failure ? [`its processes could not all be read: ${this.#failure}`] : []),
    ];
  }

  add(entry: Entry): void {
    this.#lastSeconds = Math.max(this.#lastSeconds, lastSecondsOf(entry));
    if (entry.type === 'processSpan') {
      const { type: _, timeSeconds: __, ...span } = entry;
      this.#addSpan(span);
    } else if (entry.type === 'process') {
      const { type: _, timeSeconds, ...row } = entry;
      this.#addRow(row, timeSeconds);
    } else if (entry.type === 'processMethod') {
      this.#method = entry;
      this.#range.fromSeconds = Math.max(this.#range.fromSeconds, entry.fromSeconds);
    } else if (entry.type === 'processesLost') {
      this.#builder.add({ lostRecords: entry.records });
      this.#discarded += entry.discarded;
      this.#failure ??= entry.failure;
    } else if (entry.type === 'target') {
      this.#choosesAll ||= this.#holdsAll(entry);
    }
  }

  /** After the last entry. There is none for a range outside the recording, or if damage cost the method. */
  table(): RecordedProcesses | undefined {
    const { fromSeconds } = this.#range;
    const toSeconds = Math.min(this.#range.toSeconds, this.#lastSeconds);
    if (!this.#method || toSeconds < fromSeconds) return undefined;
    const { method, fallbackReason } = this.#method;
    for (const id of this.#latest.keys()) this.#carryIn(id);
    this.#latest.clear();
    this.#builder.add({ rows: [...this.#living.values()] });
    const all = this.#builder.table({ method, fallbackReason });
    const kept = all.rows.filter((row) => this.#choose(row));
    const ids = new Set(kept.map(({ id }) => id));
    // A parent can have ended before the range, or have been in a damaged batch, and so can a span's own row.
    const spans = all.spans
      .filter(({ id }) => ids.has(id))
      .map((span) => (span.parentId === 0 || ids.has(span.parentId) ? span : { ...span, parentId: 0 }));
    const rows = useWithin({ rows: kept, spans: [...spans, ...this.#after.values()] }, this.#range).map(
      (row) => {
        const { parentId, ...orphan } = row;
        return parentId !== undefined && parentId < row.id && ids.has(parentId) ? row : orphan;
      },
    );
    const table = { ...all, rows, spans, unaccountedCpuSeconds: undefined };
    return { fromSeconds, toSeconds, ...table, unaccountedCpuSeconds: unaccountedCpuWithin(table) };
  }

  /** Whether `--target` has matched something that every process belongs to. */
  #holdsAll({ kind, name }: TargetNote): boolean {
    const isWhole = kind === 'host' || kind === 'container' || (kind === 'cgroup' && name === this.#cgroup);
    return isWhole && this.#targets.some((text) => name.includes(text));
  }

  #choose(row: ProcessRow): boolean {
    if (this.#choosesAll || this.#chosen.has(row.id)) return true;
    const matches = (text: string) => `${row.pid}` === text || programOf(row).includes(text);
    if (!this.#chosen.has(row.parentId ?? 0) && !this.#targets.some(matches)) return false;
    this.#chosen.add(row.id);
    return true;
  }

  #addRow(given: ProcessRow, writtenSeconds: number): void {
    const { id } = given;
    const earlier = writtenSeconds > this.#range.toSeconds + LATE_SECONDS && this.#living.get(id);
    const row = earlier
      ? { ...given, name: earlier.name, argv: earlier.argv, argvTruncated: earlier.argvTruncated }
      : given;
    this.#choose(row);
    if (row.endSeconds === undefined) {
      this.#living.set(id, row);
      return;
    }
    if (livesWithin(row, this.#range)) {
      this.#carryIn(id);
      this.#builder.add({ rows: [row] });
    }
    this.#living.delete(id);
    this.#latest.delete(id);
  }

  #addSpan(span: ProcessSpan): void {
    const { fromSeconds, toSeconds } = this.#range;
    const { id } = span;
    if (span.toSeconds < fromSeconds) {
      this.#latest.set(id, span);
      return;
    }
    const goesOn = span.toSeconds > toSeconds;
    if (goesOn && (span.fromSeconds < toSeconds || this.#living.has(id)))
      this.#after.set(id, stillAt(span, span.toSeconds));
    if (goesOn && span.fromSeconds >= toSeconds) return;
    this.#carryIn(id);
    // What was read after the range says nothing of the memory within it.
    const { rssBytes = Number.NaN, threads = Number.NaN } = this.#latest.get(id) ?? {};
    const within = goesOn ? { ...span, toSeconds, rssBytes, threads, isGone: false } : span;
    const cut =
      goesOn || span.fromSeconds < fromSeconds
        ? scaleSpan(
            { ...within, fromSeconds: Math.max(span.fromSeconds, fromSeconds) },
            shareWithin(span, this.#range),
          )
        : span;
    this.#builder.add({ spans: [cut] });
    this.#latest.set(id, cut);
  }

  /** Begins the range with the memory that the process last held before it, unless it has a span in the range already. */
  #carryIn(id: number): void {
    const { fromSeconds } = this.#range;
    const latest = this.#latest.get(id);
    if (latest && latest.toSeconds < fromSeconds)
      this.#builder.add({ spans: [stillAt(latest, fromSeconds)] });
  }
}
