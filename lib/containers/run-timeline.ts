import type { ProcessBatch, ProcessRow, ProcessSpan } from '../metrics/process-table.js';
import type { FirstProcess } from './first-process.js';
import type { RunResult } from './run-result.js';

const toNanosecond = (seconds: number) => Math.round(seconds * 1e9) / 1e9;

const concatenated = (earlier: ProcessBatch | undefined, later: ProcessBatch): ProcessBatch =>
  earlier
    ? {
        timeSeconds: later.timeSeconds,
        rows: [...earlier.rows, ...later.rows],
        spans: [...earlier.spans, ...later.spans],
        lostRecords: earlier.lostRecords + later.lostRecords,
        failure: earlier.failure ?? later.failure,
      }
    : later;

/**
 * Makes a watch's batches agree with its run. Their seconds count from the command's start, and whatever of the
 * run's CPU time is in no span is unseen.
 */
export class RunTimeline {
  /** Known once it has finished, if the run's CPU time is. */
  unaccountedCpuSeconds: number | undefined;
  readonly #offsetSeconds: number;
  readonly #first: FirstProcess;
  /** What has not been given out yet. */
  #held: ProcessBatch | undefined;
  #hasFirstEnded = false;
  #cpuSeconds = 0;
  #unseenCpuSeconds = 0;

  /** `offsetSeconds` is when the command started, in the watch's seconds. */
  constructor(beforeExec: ProcessBatch, first: FirstProcess, offsetSeconds: number) {
    this.#offsetSeconds = offsetSeconds;
    this.#first = first;
    this.#hold(beforeExec);
  }

  /** Once the first process has ended, the rest waits for `finish`, so that its last row is given only once. */
  follow(batch: ProcessBatch): ProcessBatch | undefined {
    const held = this.#hold(batch);
    if (this.#hasFirstEnded) return undefined;
    this.#held = undefined;
    return held;
  }

  finish(batch: ProcessBatch, result: RunResult, setUpNanos: number): ProcessBatch {
    const held = this.#hold(batch);
    const rows = held.rows.map((row) =>
      this.#isEndOfFirst(row) ? this.#first.ended(row, result, setUpNanos) : row,
    );
    const spans = [...held.spans];
    const late = this.#first.lateSetUpSeconds(setUpNanos);
    const busy = spans.findIndex(({ id, cpuSeconds }) => id === this.#first.id && cpuSeconds >= late);
    if (spans[busy]) {
      spans[busy] = { ...spans[busy], cpuSeconds: spans[busy].cpuSeconds - late };
      this.#cpuSeconds -= late;
    }
    if (result.cpu) {
      const unaccounted = result.cpu.userSeconds + result.cpu.systemSeconds - this.#cpuSeconds;
      this.unaccountedCpuSeconds = toNanosecond(Math.max(unaccounted, 0));
      const last = spans.findLastIndex(({ id }) => id === this.#first.id);
      const span = spans[last];
      const more = this.unaccountedCpuSeconds - this.#unseenCpuSeconds;
      if (span) spans[last] = { ...span, unseenCpuSeconds: (span.unseenCpuSeconds || 0) + more };
    }
    return { ...held, rows, spans };
  }

  #isEndOfFirst({ id, endSeconds }: ProcessRow): boolean {
    return id === this.#first.id && endSeconds !== undefined;
  }

  #hold({ timeSeconds, rows, spans, ...rest }: ProcessBatch): ProcessBatch {
    this.#hasFirstEnded ||= rows.some((row) => this.#isEndOfFirst(row));
    for (const { cpuSeconds, unseenCpuSeconds } of spans) {
      this.#cpuSeconds += cpuSeconds || 0;
      this.#unseenCpuSeconds += unseenCpuSeconds || 0;
    }
    this.#held = concatenated(this.#held, {
      timeSeconds: this.#sinceStart(timeSeconds),
      rows: rows.map((row) => this.#movedRow(row)),
      spans: spans.map((span) => this.#movedSpan(span)),
      ...rest,
    });
    return this.#held;
  }

  #sinceStart(seconds: number): number {
    return Math.max(toNanosecond(seconds - this.#offsetSeconds), 0);
  }

  #movedSpan(span: ProcessSpan): ProcessSpan {
    const [fromSeconds, toSeconds] = [this.#sinceStart(span.fromSeconds), this.#sinceStart(span.toSeconds)];
    // What it held before exec was the launcher's memory.
    return { ...span, fromSeconds, toSeconds, rssBytes: toSeconds > 0 ? span.rssBytes : Number.NaN };
  }

  #movedRow(row: ProcessRow): ProcessRow {
    const moved = { ...row, startSeconds: this.#sinceStart(row.startSeconds) };
    if (row.endSeconds !== undefined) moved.endSeconds = this.#sinceStart(row.endSeconds);
    return row.id === this.#first.id ? this.#first.sinceExec(moved) : moved;
  }
}
