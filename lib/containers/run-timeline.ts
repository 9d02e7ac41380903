import type { ProcessBatch, ProcessRow, ProcessSpan } from '../metrics/process-table.js';
import type { RunResult } from './run-result.js';

const toNanosecond = (seconds: number) => Math.round(seconds * 1e9) / 1e9;

const concatenated = (earlier: ProcessBatch | undefined, later: ProcessBatch): ProcessBatch =>
  earlier
    ? {
        timeSeconds: later.timeSeconds,
        rows: [...earlier.rows, ...later.rows],
        spans: [...earlier.spans, ...later.spans],
        lostRecords: earlier.lostRecords + later.lostRecords,
      }
    : later;

const NO_GAINS = {
  cpuSeconds: 0,
  readBytes: 0,
  writeBytes: 0,
  unseenCpuSeconds: 0,
  unseenReadBytes: 0,
  unseenWriteBytes: 0,
};

/**
 * Makes a watch's batches agree with its run. Their seconds count from the command's start. The first process
 * begins there, without what it spent on our set-up, and ends as its launcher says. Whatever of the run's CPU time
 * is in no span is unseen.
 */
export class RunTimeline {
  /** Known once it has finished, if the run's CPU time is. */
  unaccountedCpuSeconds: number | undefined;
  readonly #offsetSeconds: number;
  /** The first process, as it was while held before exec. */
  readonly #setUp: ProcessRow | undefined;
  /** What has not been given out yet. */
  #held: ProcessBatch | undefined;
  #hasFirstEnded = false;
  #cpuSeconds = 0;
  #unseenCpuSeconds = 0;

  /** `offsetSeconds` is when the command started, in the watch's seconds. */
  constructor(beforeExec: ProcessBatch, offsetSeconds: number) {
    this.#offsetSeconds = offsetSeconds;
    this.#setUp = beforeExec.rows[0];
    this.#hold({ ...beforeExec, spans: beforeExec.spans.map((span) => ({ ...span, ...NO_GAINS })) });
  }

  /** Once the first process has ended, the rest waits for `finish`, so that its last row is given only once. */
  follow(batch: ProcessBatch): ProcessBatch | undefined {
    const held = this.#hold(batch);
    if (this.#hasFirstEnded) return undefined;
    this.#held = undefined;
    return held;
  }

  finish(batch: ProcessBatch, result: RunResult): ProcessBatch {
    const held = this.#hold(batch);
    const rows = held.rows.map((row) => (this.#isEndOfFirst(row) ? endedAs(row, result) : row));
    const spans = [...held.spans];
    if (result.cpu) {
      const unaccounted = result.cpu.userSeconds + result.cpu.systemSeconds - this.#cpuSeconds;
      this.unaccountedCpuSeconds = toNanosecond(Math.max(unaccounted, 0));
      const last = spans.findLastIndex(({ id }) => id === this.#setUp?.id);
      const span = spans[last];
      const more = this.unaccountedCpuSeconds - this.#unseenCpuSeconds;
      if (span) spans[last] = { ...span, unseenCpuSeconds: (span.unseenCpuSeconds || 0) + more };
    }
    return { ...held, rows, spans };
  }

  #isEndOfFirst({ id, endSeconds }: ProcessRow): boolean {
    return id === this.#setUp?.id && endSeconds !== undefined;
  }

  #hold({ timeSeconds, rows, spans, lostRecords }: ProcessBatch): ProcessBatch {
    this.#hasFirstEnded ||= rows.some((row) => this.#isEndOfFirst(row));
    for (const { cpuSeconds, unseenCpuSeconds } of spans) {
      this.#cpuSeconds += cpuSeconds || 0;
      this.#unseenCpuSeconds += unseenCpuSeconds || 0;
    }
    this.#held = concatenated(this.#held, {
      timeSeconds: this.#sinceStart(timeSeconds),
      rows: rows.map((row) => this.#movedRow(row)),
      spans: spans.map((span) => this.#movedSpan(span)),
      lostRecords,
    });
    return this.#held;
  }

  #sinceStart(seconds: number): number {
    return Math.max(toNanosecond(seconds - this.#offsetSeconds), 0);
  }

  #movedSpan(span: ProcessSpan): ProcessSpan {
    const { fromSeconds, toSeconds } = span;
    return { ...span, fromSeconds: this.#sinceStart(fromSeconds), toSeconds: this.#sinceStart(toSeconds) };
  }

  #movedRow(row: ProcessRow): ProcessRow {
    const moved = { ...row, startSeconds: this.#sinceStart(row.startSeconds) };
    if (row.endSeconds !== undefined) moved.endSeconds = this.#sinceStart(row.endSeconds);
    if (row.id !== this.#setUp?.id) return moved;
    moved.startSeconds = 0;
    for (const figure of ['cpuSeconds', 'readBytes', 'writeBytes'] as const) {
      const total = row[figure];
      if (total !== undefined) moved[figure] = Math.max(toNanosecond(total - (this.#setUp[figure] ?? 0)), 0);
    }
    return moved;
  }
}

/** The launcher reaped the first process, so it knows what perf and polling cannot. */
function endedAs(row: ProcessRow, { exitCode, signal, wallSeconds }: RunResult): ProcessRow {
  if (exitCode === null && signal === null) return row;
  const { unavailable: { exitCode: _known, ...unavailable } = {}, ...rest } = row;
  return {
    ...rest,
    endSeconds: wallSeconds ?? row.endSeconds,
    exitCode,
    signal,
    ...(Object.keys(unavailable).length > 0 && { unavailable }),
  };
}
