// Puts a file's events on a recording's clock.
import { basename } from 'node:path';
import { isoOf, momentsShowing } from '../../common/wall-clock.js';
import { formatCount } from '../../metrics/format.js';
import type { Overlay } from '../../profile/overlay.js';
import type { Header } from '../entries.js';
import type { Events } from './events.js';
import { quoted, refusal } from './table.js';
import type { TimeColumn } from './time-column.js';

/** A file's events by line, before its times are settled, which can take the span of the recording. */
export interface OverlayFile extends Events {
  readonly path: string;
  readonly times: Pick<TimeColumn, 'msByLine' | 'clock' | 'column'>;
  readonly warnings: readonly string[];
}

interface Span {
  readonly fromSeconds: number;
  readonly toSeconds: number;
}

const MINUTE_MS = 60_000;

/** The local clock's offsets from UTC when it showed a time. It changes only on the minute. */
function localOffsets(): (shownMs: number) => number[] {
  const known = new Map<number, number[]>();
  return (shownMs) => {
    const minute = shownMs - (shownMs % MINUTE_MS);
    const offsets = known.get(minute) ?? momentsShowing(minute).map((ms) => minute - ms);
    known.set(minute, offsets);
    return offsets;
  };
}

/** The moment of each line. Times without a zone are local or UTC, whichever alone puts any within the recording. */
function settle({ path, times }: OverlayFile, isRecorded: (ms: number) => boolean) {
  const { msByLine: shown, clock, column } = times;
  if (clock === 'utc') return { moments: shown };
  const refuse = (line: number, cause: string) =>
    refusal(path, line, `${quoted(column.cells[column.lines.indexOf(line)] ?? '')} ${cause}`);

  const offsetsAt = localOffsets();
  let doubt: Error | undefined;
  const local = shown.map((ms, line) => {
    if (Number.isNaN(ms)) return ms;
    const [first, second] = offsetsAt(ms).map((offset) => ms - offset);
    if (first === undefined)
      doubt ??= refuse(line, 'was skipped when the clocks went forward. Give the times a zone.');
    if (first === undefined || second === undefined || !isRecorded(second)) return first ?? Number.NaN;
    if (isRecorded(first))
      doubt ??= refuse(
        line,
        `comes twice in this recording, because the clocks went back. Give the times a zone, as in ${isoOf(first)} or ${isoOf(second)}.`,
      );
    return second;
  });
  const [asUtc, asLocal] = [shown, local].map((moments) => moments.findIndex(isRecorded)) as [number, number];
  const differs = (ms: number, line: number) =>
    ms !== local[line] && (isRecorded(ms) || isRecorded(local[line] as number));
  const said = (zone: string) => `The times have no zone, and were read as ${zone}.`;
  if (clock === 'unknown' && asUtc >= 0) {
    if (asLocal < 0) return { moments: shown, note: said('UTC, which puts them within the recording') };
    if (!shown.some(differs)) return { moments: shown, note: said('UTC, which is local time here') };
    throw refuse(
      asLocal,
      `has no zone, and rows fall within the recording both as local time and as UTC. Give the times a zone, or name their column "time utc" or "time local".`,
    );
  }
  if (doubt) throw doubt;
  const why = asLocal < 0 ? '' : ', which puts them within the recording';
  return { moments: local, note: clock === 'unknown' ? said(`local time${why}`) : undefined };
}

/**
 * The part of a file that falls within a page's range, and what to tell the user about the rest. `recorded` is the span
 * of the whole recording, where the range is only a part of it. Throws INVALID_ARGUMENT if that leaves a time in doubt.
 */
export function cutOverlay(
  file: OverlayFile,
  header: Header,
  range: Span,
  recorded = range,
): { overlay: Overlay; warnings: string[] } {
  const startMs = Date.parse(header.startedAt);
  // Milliseconds since the epoch are exact to a quarter of a microsecond.
  const secondsAt = (ms: number) => Math.round((ms - startMs) * 1000) / 1e6;
  const within = (span: Span) => (ms: number) =>
    secondsAt(ms) >= span.fromSeconds && secondsAt(ms) <= span.toSeconds;
  const [isInRange, isInRecorded] = [within(range), within(recorded)];
  const isRecorded = (ms: number) => isInRecorded(ms) || isInRange(ms);
  const { moments, note } = settle(file, isRecorded);

  const msOf = (line: number) => moments[line] as number;
  /** The indexes of those of the lines that are in the range, by their time. */
  const orderOf = (lines: readonly number[]) =>
    [...lines.keys()]
      .filter((at) => isInRange(msOf(lines[at] as number)))
      .sort((a, b) => msOf(lines[a] as number) - msOf(lines[b] as number));
  const series = file.series.flatMap(({ name, lines, values }) => {
    const order = orderOf(lines);
    const seconds = order.map((at) => secondsAt(msOf(lines[at] as number)));
    return order.length > 0 ? { name, seconds, values: order.map((at) => values[at] as number) } : [];
  });
  const labelled = [...file.labels.keys()].sort((a, b) => a - b);
  const labels = orderOf(labelled).map((at) => {
    const line = labelled[at] as number;
    return { seconds: secondsAt(msOf(line)), text: file.labels.get(line) as string };
  });

  const all = moments.filter((ms) => !Number.isNaN(ms));
  const outside = all.length - all.filter(isInRange).length;
  const notes = [...file.notes, ...(note ? [note] : [])];
  const warnings = [...file.warnings];
  if (outside === all.length) {
    const [what, { fromSeconds, toSeconds }] = all.some(isRecorded)
      ? ['range', range]
      : ['recording', recorded];
    const spanOf = (from: number, to: number) => `from ${isoOf(from)} to ${isoOf(to)}`;
    const own = spanOf(
      all.reduce((a, b) => Math.min(a, b)),
      all.reduce((a, b) => Math.max(a, b)),
    );
    const theirs = Number.isFinite(toSeconds - fromSeconds)
      ? `, and the ${what} ${spanOf(startMs + fromSeconds * 1000, startMs + toSeconds * 1000)}`
      : '';
    warnings.push(
      `${file.path} is wholly outside the ${what}: it runs ${own}${theirs}.${note ? ` ${note}` : ''}`,
    );
  } else if (outside > 0)
    notes.push(
      `Outside the time on this page: ${formatCount(outside)} of the ${formatCount(all.length)} rows.`,
    );
  const title = /^(?:-|\/dev\/stdin)$/.test(file.path) ? 'standard input' : basename(file.path);
  return { overlay: { title, series, labels, notes }, warnings };
}
