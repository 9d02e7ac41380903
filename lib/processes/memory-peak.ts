import type { ProcessRow } from '../metrics/process-table.js';
import { forEachMemoryReading, hold, inOrderOfEnd, type TimeRange, WHOLE_TIME } from './spans.js';
import { type RowsAndSpans, useWithin } from './use.js';

const NOTABLY_MORE = 1.05;

/** The reading at which the sum of resident memory was largest. The true peak may lie between two readings. */
export interface MemoryPeak {
  readonly atSeconds: number;
  /** An address space counts once. A page that several map, as of a library, counts for each. */
  readonly totalBytes: number;
  /** Largest first. */
  readonly holders: readonly { readonly row: ProcessRow; readonly rssBytes: number }[];
  /** The process whose own peak, which the kernel keeps, is the largest, if that is over 5% above `totalBytes`. */
  readonly missed?: ProcessRow;
}

/** Who held memory at the peak within a range, if any was read. A caller that has `useWithin`'s rows can pass them. */
export function memoryPeak(
  table: RowsAndSpans,
  range: TimeRange = WHOLE_TIME,
  rowsWithin: readonly ProcessRow[] = useWithin(table, range),
): MemoryPeak | undefined {
  const sorted = inOrderOfEnd(table.spans);
  const heldAt = (atSeconds: number) => {
    const held = new Map<number, number>();
    for (const span of sorted) {
      if (span.toSeconds > atSeconds) break;
      hold(held, span);
    }
    return held;
  };

  // A process that does nothing has no span, so the range starts with what was last read before it.
  let atSeconds = range.fromSeconds;
  let totalBytes = 0;
  for (const bytes of heldAt(atSeconds).values()) totalBytes += bytes;
  forEachMemoryReading(sorted, (seconds, bytes) => {
    if (seconds <= range.fromSeconds || seconds > range.toSeconds || bytes <= totalBytes) return;
    atSeconds = seconds;
    totalBytes = bytes;
  });
  if (totalBytes === 0) return undefined;

  const held = heldAt(atSeconds);
  const holders = table.rows
    .filter(({ id }) => held.has(id))
    .map((row) => ({ row, rssBytes: held.get(row.id) as number }))
    .sort((one, other) => other.rssBytes - one.rssBytes);
  let missed: ProcessRow | undefined;
  let mostBytes = NOTABLY_MORE * totalBytes;
  for (const row of rowsWithin) {
    if (row.peakRssBytes === undefined || row.peakRssBytes <= mostBytes) continue;
    missed = row;
    mostBytes = row.peakRssBytes;
  }
  return { atSeconds, totalBytes, holders, ...(missed && { missed }) };
}
