// Settles the times that have no zone, and keeps the events within a page's range.
import { toMicrosecond } from '../../common/time.js';
import { isoOf, momentsShowing } from '../../common/wall-clock.js';
import { formatCount } from '../../metrics/format.js';
import type { Overlay } from '../../profile/overlay.js';
import type { Header } from '../entries.js';
import type { TimeColumn } from './time-column.js';

/** What `readOverlay` gives. Its events are in the file's order, and times without a zone stand as if they were UTC. */
export interface UncutOverlay extends Overlay {
  readonly source?: {
    readonly path: string;
    readonly warnings: readonly string[];
    readonly clock: TimeColumn['clock'];
    /** The time of each row. */
    readonly seconds: readonly number[];
    /** An error that names the row's line and its time, and goes on with `cause`. */
    refusal(row: number, cause: string): Error;
  };
}

interface Span {
  readonly fromSeconds: number;
  readonly toSeconds: number;
}

/** How the times are read, and what to say of that. */
interface Settlement {
  move(seconds: number): number;
  readonly note?: string;
}

const MINUTE_MS = 60_000;
const unmoved = (seconds: number) => seconds;

/** Gives the moments at which the local clock showed a time: none, one or two. Its offset changes only on the minute. */
function localMoments(startMs: number): (seconds: number) => number[] {
  const offsetsByMinute = new Map<number, number[]>();
  return (seconds) => {
    const minute = Math.floor((startMs + seconds * 1000) / MINUTE_MS) * MINUTE_MS;
    const offsets = offsetsByMinute.get(minute) ?? momentsShowing(minute).map((ms) => (minute - ms) / 1000);
    offsetsByMinute.set(minute, offsets);
    return offsets.map((offset) => toMicrosecond(seconds - offset));
  };
}

/** Times without a zone are local or UTC, whichever alone puts any row within the recording. */
function settle(
  { source }: UncutOverlay,
  startMs: number,
  isRecorded: (seconds: number) => boolean,
): Settlement {
  if (!source || source.clock === 'utc') return { move: unmoved };
  const { seconds: rows, clock, refusal } = source;
  const momentsOf = localMoments(startMs);
  const move = (seconds: number) => {
    const moments = momentsOf(seconds);
    return moments.find(isRecorded) ?? moments[0] ?? Number.NaN;
  };
  const said = (zone: string) =>
    clock === 'unknown' ? `The times have no zone, and were read as ${zone}.` : undefined;
  const fitsAsLocal = rows.some((seconds) => isRecorded(move(seconds)));
  if (clock === 'unknown' && rows.some(isRecorded)) {
    if (!fitsAsLocal) return { move: unmoved, note: said('UTC, which puts them within the recording') };
    const row = rows.findIndex(
      (seconds) => move(seconds) !== seconds && [seconds, move(seconds)].some(isRecorded),
    );
    if (row >= 0)
      throw refusal(
        row,
        'has no zone, and rows fall within the recording both as local time and as UTC. Give the times a zone, or name their column "time utc" or "time local".',
      );
  }
  for (const [row, seconds] of rows.entries()) {
    const moments = momentsOf(seconds);
    if (moments.length === 0)
      throw refusal(row, 'was skipped when the clocks went forward. Give the times a zone.');
    if (moments.length === 1 || !moments.every(isRecorded)) continue;
    const choices = moments.map((moment) => isoOf(startMs + moment * 1000)).join(' or ');
    throw refusal(
      row,
      `comes twice in this recording, because the clocks went back. Give the times a zone, as in ${choices}.`,
    );
  }
  return {
    move,
    note: said(fitsAsLocal ? 'local time, which puts them within the recording' : 'local time'),
  };
}

/**
 * The part of it that falls within a page's range, in order, and what to tell the user about the rest. `recorded` is the
 * span of the whole recording, if the range is only a part. Throws INVALID_ARGUMENT if that leaves a time in doubt.
 */
export function cutOverlay(
  overlay: UncutOverlay,
  header: Header,
  range: Span,
  recorded = range,
): { overlay: Overlay; warnings: string[] } {
  const startMs = Date.parse(header.startedAt);
  const isIn = ({ fromSeconds, toSeconds }: Span, seconds: number) =>
    seconds >= fromSeconds && seconds <= toSeconds;
  const { move, note } = settle(
    overlay,
    startMs,
    (seconds) => isIn(recorded, seconds) || isIn(range, seconds),
  );

  const series = overlay.series.flatMap(({ name, seconds, values }) => {
    const moved = seconds.map(move);
    const timeAt = (at: number) => moved[at] as number;
    const order = [...moved.keys()]
      .filter((at) => isIn(range, timeAt(at)))
      .sort((a, b) => timeAt(a) - timeAt(b));
    return order.length > 0
      ? { name, seconds: order.map(timeAt), values: order.map((at) => values[at] as number) }
      : [];
  });
  const labels = overlay.labels
    .map(({ seconds, text }) => ({ seconds: move(seconds), text }))
    .filter(({ seconds }) => isIn(range, seconds))
    .sort((a, b) => a.seconds - b.seconds);

  const { title, source } = overlay;
  const rows = source?.seconds.map(move) ?? [];
  const outside = rows.filter((seconds) => !isIn(range, seconds)).length;
  const notes = [...(overlay.notes ?? []), ...(note ? [note] : [])];
  const warnings = [...(source?.warnings ?? [])];
  if (outside > 0 && outside === rows.length) {
    const spanOf = (...ends: number[]) => ends.map((seconds) => isoOf(startMs + seconds * 1000)).join(' to ');
    const own = spanOf(
      rows.reduce((a, b) => Math.min(a, b)),
      rows.reduce((a, b) => Math.max(a, b)),
    );
    const shown = spanOf(range.fromSeconds, range.toSeconds);
    const message = `${source?.path} is wholly outside the recording on this page: the file is from ${own}, and the page from ${shown}.`;
    warnings.push(note ? `${message} ${note}` : message);
  } else if (outside > 0)
    notes.push(
      `Outside the time on this page: ${formatCount(outside)} of the ${formatCount(rows.length)} rows.`,
    );
  return { overlay: { title, series, labels, notes }, warnings };
}
