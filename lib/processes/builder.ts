import type { ProcessBatch, ProcessRow, ProcessSpan, ProcessTable } from '../metrics/process-table.js';
import { addKnown, forEachMemoryReading, inOrderOfEnd, joined } from './spans.js';

const MOST_SPANS = 200_000;
/** Merging can leave a process this many: the first, one at the peak, the latest, and its end. */
const SPANS_FOR_EACH_ROW = 4;
/** The first merge tries to keep this many moments. */
const MOST_MOMENTS = 8192;

/** The first and last readings, and in each cell of time the one with the most memory. */
function momentsToKeep(sorted: readonly ProcessSpan[], cellSeconds: number): number[] {
  const moments: number[] = [];
  let cell = Number.NaN;
  let mostBytes = 0;
  let latest = Number.NaN;
  forEachMemoryReading(sorted, (atSeconds, totalBytes) => {
    latest = atSeconds;
    if (moments.length === 0) moments.push(atSeconds);
    const itsCell = Math.floor((atSeconds - (moments[0] as number)) / cellSeconds);
    if (itsCell === cell && totalBytes <= mostBytes) return;
    if (itsCell === cell) moments.pop();
    moments.push(atSeconds);
    cell = itsCell;
    mostBytes = totalBytes;
  });
  return moments.length > 0 ? [...moments, latest] : [];
}

/**
 * Leaves each process one span between two moments. That of a living process ends at the later moment, so that a
 * sum of memory never mixes readings from different times into a peak that did not happen.
 */
function mergedBetween(sorted: readonly ProcessSpan[], moments: readonly number[]): ProcessSpan[] {
  const merged: ProcessSpan[] = [];
  let next = 0;
  for (const moment of [...moments, Number.POSITIVE_INFINITY]) {
    const open = new Map<number, ProcessSpan>();
    for (let span = sorted[next]; span && span.toSeconds <= moment; span = sorted[++next]) {
      const earlier = open.get(span.id);
      open.set(span.id, earlier ? joined(earlier, span) : span);
    }
    for (const span of open.values()) {
      const isStretched = span.threads !== 0 && span.toSeconds < moment;
      merged.push(isStretched ? { ...span, toSeconds: moment } : span);
    }
  }
  return inOrderOfEnd(merged);
}

/**
 * Folds batches into a table. Its memory grows with the processes and not with time, because it merges
 * neighbouring spans once there are many. Every sum survives that, and so does who held memory at the peak.
 * For a narrow range of a long recording, give it only that range's spans, which then stay whole.
 */
export class ProcessTableBuilder {
  readonly #mostSpans: number;
  readonly #rows = new Map<number, ProcessRow>();
  #spans: ProcessSpan[] = [];
  #spansAfterMerge = 0;
  #cellSeconds = 0;
  #lostRecords = 0;
  #unseenCpuSeconds = Number.NaN;

  /** It keeps `mostSpans` spans, and a few more for each process. */
  constructor({ mostSpans = MOST_SPANS }: { mostSpans?: number } = {}) {
    this.#mostSpans = mostSpans;
  }

  /** Takes a batch, or any part of one. It keeps the rows and the spans, and never changes them. */
  add({ rows = [], spans = [], lostRecords = 0 }: Partial<ProcessBatch>): void {
    this.#lostRecords += lostRecords;
    for (const row of rows) this.#rows.set(row.id, row);
    for (const span of spans) {
      this.#spans.push(span);
      this.#unseenCpuSeconds = addKnown(this.#unseenCpuSeconds, span.unseenCpuSeconds);
    }
    const limit = this.#mostSpans + SPANS_FOR_EACH_ROW * this.#rows.size;
    if (this.#spans.length > Math.max(limit, 1.5 * this.#spansAfterMerge)) this.#mergeDownTo(limit / 2);
  }

  /** The table so far. `unaccountedCpuSeconds` is what the spans say, unless the caller knows better. */
  table(facts: Pick<ProcessTable, 'method' | 'fallbackReason' | 'unaccountedCpuSeconds'>): ProcessTable {
    const unseen = this.#unseenCpuSeconds;
    return {
      ...(Number.isNaN(unseen) ? {} : { unaccountedCpuSeconds: Math.max(unseen, 0) }),
      ...facts,
      rows: [...this.#rows.values()].sort((one, other) => one.id - other.id),
      spans: [...this.#spans],
      lostRecords: this.#lostRecords,
    };
  }

  #mergeDownTo(wanted: number): void {
    let spans = inOrderOfEnd(this.#spans);
    const seconds = (spans.at(-1)?.toSeconds ?? 0) - (spans[0]?.toSeconds ?? 0);
    this.#cellSeconds ||= seconds / MOST_MOMENTS;
    while (seconds > 0) {
      spans = mergedBetween(spans, momentsToKeep(spans, this.#cellSeconds));
      if (spans.length <= wanted || this.#cellSeconds > seconds) break;
      this.#cellSeconds *= 2;
    }
    this.#spans = spans;
    this.#spansAfterMerge = spans.length;
  }
}
