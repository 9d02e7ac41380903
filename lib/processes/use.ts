// What each process used within a range of time.
import type { ProcessRow, ProcessSpan, ProcessTable } from '../metrics/process-table.js';
import { addKnown, shareWithin, type TimeRange, WHOLE_TIME } from './spans.js';

/** The part of a table that the analyses need. */
export type RowsAndSpans = Pick<ProcessTable, 'rows' | 'spans'>;

const GAINS = ['cpuSeconds', 'readBytes', 'writeBytes'] as const;
const NOT_READ = 'it was not read within this range';

/** NaN until a span gives the figure. */
class Tally {
  cpuSeconds = Number.NaN;
  readBytes = Number.NaN;
  writeBytes = Number.NaN;
  /** What it held as the range began, and the most that was read within the range. */
  heldBytes = 0;
  mostBytes = 0;
  goesOnAfter = false;

  add(span: ProcessSpan, range: TimeRange): void {
    const share = shareWithin(span, range);
    this.cpuSeconds = addKnown(this.cpuSeconds, share * span.cpuSeconds);
    this.readBytes = addKnown(this.readBytes, share * span.readBytes);
    this.writeBytes = addKnown(this.writeBytes, share * span.writeBytes);
    if (span.toSeconds <= range.fromSeconds) this.heldBytes = span.rssBytes || 0;
    else if (span.toSeconds > range.toSeconds) this.goesOnAfter = true;
    else if (span.rssBytes > this.mostBytes) this.mostBytes = span.rssBytes;
  }
}

function cutTo(row: ProcessRow, range: TimeRange, tally: Tally): ProcessRow {
  const { cpuSeconds: _cpu, readBytes: _read, writeBytes: _write, peakRssBytes, atLeast, ...rest } = row;
  const cut: ProcessRow = rest;
  for (const gain of GAINS) {
    const sum = tally[gain];
    if (!Number.isNaN(sum)) cut[gain] = gain === 'cpuSeconds' ? Math.round(sum * 1e9) / 1e9 : Math.round(sum);
    // A process that did nothing has no span.
    else if (row[gain] !== undefined) cut[gain] = 0;
  }

  // The kernel's peak is over a whole life, so for a part of one there are only the readings.
  const isWhole = row.startSeconds >= range.fromSeconds && row.endSeconds === undefined && !tally.goesOnAfter;
  const peak = Math.max(tally.heldBytes, tally.mostBytes, isWhole ? (peakRssBytes ?? 0) : 0);
  if (peak > 0 || peakRssBytes === 0) cut.peakRssBytes = peak;
  else cut.unavailable = { peakRssBytes: NOT_READ, ...row.unavailable };

  const endsWithin = row.endSeconds !== undefined && row.endSeconds <= range.toSeconds;
  const low = (atLeast ?? []).filter((field) => field !== 'peakRssBytes' && endsWithin);
  const isPeakExact = peak === peakRssBytes && !atLeast?.includes('peakRssBytes');
  if (peak > 0 && !isPeakExact) low.push('peakRssBytes');
  if (low.length > 0) cut.atLeast = low;
  return cut;
}

/** When a range ends. One without an end stops at the last thing in the table. */
export function endOf({ rows, spans }: RowsAndSpans, range: TimeRange): number {
  if (Number.isFinite(range.toSeconds)) return range.toSeconds;
  let last = 0;
  for (const { toSeconds } of spans) if (toSeconds > last) last = toSeconds;
  for (const { endSeconds = 0 } of rows) if (endSeconds > last) last = endSeconds;
  return last;
}

export const livesWithin = ({ startSeconds, endSeconds }: ProcessRow, range: TimeRange): boolean =>
  startSeconds <= range.toSeconds && (endSeconds === undefined || endSeconds >= range.fromSeconds);

/**
 * The rows of the processes that lived within a range, in the table's order, with only the use that falls within
 * it. A span that crosses an end of the range is cut in proportion. Starts and ends stay as they are.
 */
export function useWithin({ rows, spans }: RowsAndSpans, range: TimeRange = WHOLE_TIME): ProcessRow[] {
  const { fromSeconds, toSeconds } = range;
  const tallies = new Map<number, Tally>();
  const living = rows.filter((row) => {
    if (row.startSeconds >= fromSeconds && row.endSeconds !== undefined && row.endSeconds <= toSeconds)
      return true;
    return livesWithin(row, range) && tallies.set(row.id, new Tally());
  });
  if (tallies.size === 0) return living;
  for (const span of spans) tallies.get(span.id)?.add(span, range);
  return living.map((row) => {
    const tally = tallies.get(row.id);
    return tally ? cutTo(row, range, tally) : row;
  });
}

/** The CPU time within a range that no row accounts for. It counts from when a parent reaped whoever used it. */
export function unaccountedCpuWithin(table: ProcessTable, range: TimeRange = WHOLE_TIME): number | undefined {
  if (range === WHOLE_TIME && table.unaccountedCpuSeconds !== undefined) return table.unaccountedCpuSeconds;
  let sum = Number.NaN;
  let isWhole = true;
  for (const span of table.spans) {
    const share = shareWithin(span, range);
    isWhole &&= share === 1;
    sum = addKnown(sum, share * span.unseenCpuSeconds);
  }
  if (isWhole && table.unaccountedCpuSeconds !== undefined) return table.unaccountedCpuSeconds;
  return Number.isNaN(sum) ? undefined : Math.max(sum, 0);
}
