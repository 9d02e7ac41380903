// What the analyses of a process table share: ranges of time, and sums over spans.
import type { ProcessSpan } from '../metrics/process-table.js';

/** In the table's seconds. */
export interface TimeRange {
  readonly fromSeconds: number;
  readonly toSeconds: number;
}

/** From the start of the run or the recording, so it leaves out what older processes had used before. */
export const WHOLE_TIME: TimeRange = { fromSeconds: 0, toSeconds: Number.POSITIVE_INFINITY };

/** NaN is absent, so a sum is absent only if both parts are. */
export function addKnown(one: number, other: number): number {
  if (Number.isNaN(one)) return other;
  return Number.isNaN(other) ? one : one + other;
}

export type WritableSpan = { -readonly [Field in keyof ProcessSpan]: ProcessSpan[Field] };

/** Makes a span begin where an earlier one of its process did, and adds that one's gains to it. */
export function absorb(span: WritableSpan, earlier: ProcessSpan): void {
  span.fromSeconds = earlier.fromSeconds;
  span.cpuSeconds = addKnown(earlier.cpuSeconds, span.cpuSeconds);
  span.readBytes = addKnown(earlier.readBytes, span.readBytes);
  span.writeBytes = addKnown(earlier.writeBytes, span.writeBytes);
  span.unseenCpuSeconds = addKnown(earlier.unseenCpuSeconds, span.unseenCpuSeconds);
  span.unseenReadBytes = addKnown(earlier.unseenReadBytes, span.unseenReadBytes);
  span.unseenWriteBytes = addKnown(earlier.unseenWriteBytes, span.unseenWriteBytes);
}

/** Two spans of one process as one. */
export function joined<Span extends ProcessSpan>(earlier: Span, later: Span): Span {
  const span = { ...later };
  absorb(span, earlier);
  return span;
}

/** The span with a share of each gain. */
export const scaleSpan = <Span extends ProcessSpan>(span: Span, share: number): Span => ({
  ...span,
  cpuSeconds: span.cpuSeconds * share,
  readBytes: span.readBytes * share,
  writeBytes: span.writeBytes * share,
  unseenCpuSeconds: span.unseenCpuSeconds * share,
  unseenReadBytes: span.unseenReadBytes * share,
  unseenWriteBytes: span.unseenWriteBytes * share,
});

/** An instant at which the process gains nothing, and holds what it did at the end of this span. */
export const stillAt = <Span extends ProcessSpan>(span: Span, seconds: number): Span =>
  scaleSpan({ ...span, fromSeconds: seconds, toSeconds: seconds }, 0);

/** How much of a span's gains falls within a range, from 0 to 1. */
export function shareWithin(span: TimeRange, range: TimeRange): number {
  const length = span.toSeconds - span.fromSeconds;
  // An instant on the border of two ranges belongs to the later one.
  if (length <= 0) return span.toSeconds >= range.fromSeconds && span.toSeconds < range.toSeconds ? 1 : 0;
  const overlap = Math.min(span.toSeconds, range.toSeconds) - Math.max(span.fromSeconds, range.fromSeconds);
  return Math.max(overlap, 0) / length;
}

/** Each process's spans keep their order. */
export const inOrderOfEnd = (spans: readonly ProcessSpan[]): ProcessSpan[] =>
  spans.toSorted((one, other) => one.toSeconds - other.toSeconds);

/**
 * Notes in `held`, by id, the resident memory that a span's process now has, and gives how much that adds to their
 * sum. An address space counts once.
 */
export function hold(held: Map<number, number>, { id, rssBytes, sharesMemory }: ProcessSpan): number {
  const before = held.get(id);
  const bytes = sharesMemory ? 0 : rssBytes || 0;
  if (bytes > 0) held.set(id, bytes);
  else if (before) held.delete(id);
  return bytes - (before ?? 0);
}

/**
 * Gives the sum of resident memory at each moment at which some was read. `sorted` is in order of end. `held` is what
 * processes held before these spans, and is brought up to date.
 */
export function forEachMemoryReading(
  sorted: readonly ProcessSpan[],
  visit: (atSeconds: number, totalBytes: number) => void,
  held = new Map<number, number>(),
): void {
  let totalBytes = 0;
  for (const bytes of held.values()) totalBytes += bytes;
  let isReading = false;
  sorted.forEach((span, index) => {
    totalBytes += hold(held, span);
    // An exit between two ticks says nothing of what the others held then.
    isReading ||= span.threads !== 0;
    if (!isReading || sorted[index + 1]?.toSeconds === span.toSeconds) return;
    isReading = false;
    visit(span.toSeconds, totalBytes);
  });
}

export const lengthOf = ({ fromSeconds, toSeconds }: TimeRange) => toSeconds - fromSeconds;
