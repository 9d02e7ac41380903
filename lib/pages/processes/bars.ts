import type { ProcessRow, ProcessSpan } from '../../metrics/process-table.js';
import { totalsByProgram } from '../../processes/programs.js';
import type { RowsAndSpans } from '../../processes/use.js';
import type { ViewRange } from '../recording/segments.js';
import type { Task } from '../recording/subject.js';

/** None is red, which is for failures. */
const COLORS = [
  '#2f7ed8',
  '#1a9e6b',
  '#e8910a',
  '#8b5cf6',
  '#0aa5c2',
  '#8fa31e',
  '#c95fc0',
  '#a9784e',
  '#5b6ee1',
  '#6d8a96',
];

/** One process in the tree. */
export interface Bar {
  /** Its place in the table. */
  readonly index: number;
  readonly row: ProcessRow;
  /** There is none if its parent has no row. */
  readonly parent: Bar | undefined;
  /** The part of its life that is on the page. */
  readonly from: number;
  readonly to: number;
  readonly spans: ProcessSpan[];
  readonly color: string;
  readonly hasFailed: boolean;
}

/** The dearest programs get the colours that are easiest to tell apart. */
export function colorsByProgram(rows: readonly ProcessRow[]): Map<string, string> {
  return new Map(
    totalsByProgram(rows).map(({ program }, rank) => [program, COLORS[rank % COLORS.length] as string]),
  );
}

/** SIGPIPE is how the writer in a pipeline ends when its reader has had enough. */
const hasFailed = ({ exitCode, signal }: ProcessRow) => Boolean(exitCode || (signal && signal !== 'SIGPIPE'));

/** By the ids of their rows, in the table's order. */
export function barsOf(
  { rows, spans }: RowsAndSpans,
  colors: ReadonlyMap<string, string>,
  [first, last]: ViewRange,
): Map<number, Bar> {
  const bars = new Map<number, Bar>();
  rows.forEach((row, index) => {
    const from = Math.min(Math.max(row.startSeconds, first), last);
    bars.set(row.id, {
      index,
      row,
      parent: bars.get(row.parentId ?? Number.NaN),
      from,
      to: Math.min(Math.max(row.endSeconds ?? last, from), last),
      spans: [],
      color: colors.get(row.name) as string,
      hasFailed: hasFailed(row),
    });
  });
  for (const span of spans) bars.get(span.id)?.spans.push(span);
  return bars;
}

/** Its pid is its own from its start, or from the beginning if it is the first to have it, until the next one's start. */
export function taskOf({ row: { pid, startSeconds } }: Bar, bars: readonly Bar[]): Task {
  const starts = bars.filter(({ row }) => row.pid === pid).map(({ row }) => row.startSeconds);
  return {
    pid,
    sinceSeconds: starts.some((start) => start < startSeconds) ? startSeconds : undefined,
    untilSeconds: starts.sort((a, b) => a - b).find((start) => start > startSeconds),
  };
}
