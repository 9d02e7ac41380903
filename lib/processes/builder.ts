import type { ProcessBatch, ProcessRow, ProcessSpan, ProcessTable } from '../metrics/process-table.js';
import { absorb, addKnown, forEachMemoryReading, inOrderOfEnd, type WritableSpan } from './spans.js';

const MOST_SPANS = 200_000;
/** Merging can leave a process this many: the first, one at the peak, the latest, and its end. */
const SPANS_FOR_EACH_ROW = 4;
/** The first merge tries to keep this many moments. */
const MOST_MOMENTS = 8192;
/** After it, new spans are merged whenever they number this share of the most, while they are cheap to collect. */
const NEW_SHARE = 0.025;
/** Spans this close to the latest are not merged yet: the rest of a reading, or an exit from just before it, may follow. */
const UNSETTLED_SECONDS = 1;

/** The first and last readings, and in each cell of time the one with the most memory. */
function momentsToKeep(
  sorted: readonly ProcessSpan[],
  cellSeconds: number,
  held: Map<number, number>,
): number[] {
  const moments: number[] = [];
  let cell = Number.NaN;
  let mostBytes = 0;
  let latest = Number.NaN;
  forEachMemoryReading(
    sorted,
    (atSeconds, totalBytes) => {
      latest = atSeconds;
      if (moments.length === 0) moments.push(atSeconds);
      const itsCell = Math.floor((atSeconds - (moments[0] as number)) / cellSeconds);
      if (itsCell === cell && totalBytes <= mostBytes) return;
      if (itsCell === cell) moments.pop();
      moments.push(atSeconds);
      cell = itsCell;
      mostBytes = totalBytes;
    },
    held,
  );
  return moments.length > 0 ? [...moments, latest] : [];
}

/** With a spread, V8 gives the copies shapes that make merging many times slower. */
const copyOf = (span: ProcessSpan, toSeconds: number): WritableSpan => ({
  id: span.id,
  fromSeconds: span.fromSeconds,
  toSeconds,
  cpuSeconds: span.cpuSeconds,
  readBytes: span.readBytes,
  writeBytes: span.writeBytes,
  unseenCpuSeconds: span.unseenCpuSeconds,
  unseenReadBytes: span.unseenReadBytes,
  unseenWriteBytes: span.unseenWriteBytes,
  rssBytes: span.rssBytes,
  threads: span.threads,
  sharesMemory: span.sharesMemory,
  parentId: span.parentId,
  isGone: span.isGone,
});

/**
 * Leaves each process one span between two moments. That of a living process ends at the later moment, so that a
 * sum of memory never mixes readings from different times into a peak that did not happen.
 */
function mergedBetween(sorted: readonly ProcessSpan[], moments: readonly number[]): ProcessSpan[] {
  const merged: ProcessSpan[] = [];
  let next = 0;
  for (const moment of [...moments, Number.POSITIVE_INFINITY]) {
    const first = next;
    while (next < sorted.length && (sorted[next] as ProcessSpan).toSeconds <= moment) next++;
    const latest = new Map<number, WritableSpan>();
    for (let at = next - 1; at >= first; at--) {
      const span = sorted[at] as ProcessSpan;
      const later = latest.get(span.id);
      if (later) absorb(later, span);
      else latest.set(span.id, copyOf(span, span.threads === 0 ? span.toSeconds : moment));
    }
    for (const span of inOrderOfEnd([...latest.values()])) merged.push(span);
  }
  return merged;
}

/**
 * Folds batches into a table. Its memory grows with the processes and not with time, because it merges
 * neighbouring spans once there are many. Every sum survives that, and so does who held memory at the peak.
 * For a narrow range of a long recording, give it only that range's spans, which then stay whole.
 */
export class ProcessTableBuilder {
  readonly #mostSpans: number;
  readonly #rows = new Map<number, ProcessRow>();
  #merged: ProcessSpan[] = [];
  /** What processes held at the end of the merged spans. */
  readonly #held = new Map<number, number>();
  #new: ProcessSpan[] = [];
  /** How many spans the last merges left, of all and of the new ones. Only more are worth another merge. */
  #leftOfAll = 0;
  #leftOfNew = 0;
  /** It is 0 until the first merge. */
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
      this.#new.push(span);
      this.#unseenCpuSeconds = addKnown(this.#unseenCpuSeconds, span.unseenCpuSeconds);
    }
    const limit = this.#mostSpans + SPANS_FOR_EACH_ROW * this.#rows.size;
    if (this.#merged.length + this.#new.length > Math.max(limit, 1.5 * this.#leftOfAll))
      this.#mergeAll(limit / 2);
    else if (this.#cellSeconds > 0 && this.#new.length > NEW_SHARE * this.#mostSpans + 2 * this.#leftOfNew)
      this.#mergeNew();
  }

  /** The table so far. `unaccountedCpuSeconds` is what the spans say, unless the caller knows better. */
  table(facts: Pick<ProcessTable, 'method' | 'fallbackReason' | 'unaccountedCpuSeconds'>): ProcessTable {
    const unseen = this.#unseenCpuSeconds;
    return {
      ...(Number.isNaN(unseen) ? {} : { unaccountedCpuSeconds: Math.max(unseen, 0) }),
      ...facts,
      rows: [...this.#rows.values()].sort((one, other) => one.id - other.id),
      spans: this.#merged.concat(this.#new),
      lostRecords: this.#lostRecords,
    };
  }

  /** The new spans that are old enough to merge, in order of end. */
  #takeNew(): ProcessSpan[] {
    const spans = inOrderOfEnd(this.#new);
    const settled = (spans.at(-1)?.toSeconds ?? 0) - UNSETTLED_SECONDS;
    this.#new = spans.splice(spans.findLastIndex(({ toSeconds }) => toSeconds <= settled) + 1);
    this.#leftOfNew = this.#new.length;
    return spans;
  }

  #mergeNew(): void {
    const spans = this.#takeNew();
    for (const span of mergedBetween(spans, momentsToKeep(spans, this.#cellSeconds, this.#held)))
      this.#merged.push(span);
  }

  #mergeAll(wanted: number): void {
    let spans = inOrderOfEnd(this.#merged.concat(this.#takeNew()));
    const seconds = (spans.at(-1)?.toSeconds ?? 0) - (spans[0]?.toSeconds ?? 0);
    this.#cellSeconds ||= seconds / MOST_MOMENTS;
    for (;;) {
      this.#held.clear();
      spans = mergedBetween(spans, momentsToKeep(spans, this.#cellSeconds, this.#held));
      if (spans.length <= wanted || this.#cellSeconds >= seconds) break;
      this.#cellSeconds *= 2;
    }
    this.#merged = spans;
    this.#leftOfAll = spans.length + this.#new.length;
  }
}
