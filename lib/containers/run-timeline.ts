import { toNanosecond } from '../common/time.js';
import type { ProcessBatch, ProcessRow } from '../metrics/process-table.js';
import type { WritableSpan } from '../processes/spans.js';
import type { FirstProcess } from './first-process.js';
import type { RunResult } from './run-result.js';

/** What has not been given out yet. */
interface Held extends ProcessBatch {
  timeSeconds: number;
  lostRecords: number;
  failure?: string;
  readonly rows: ProcessRow[];
  readonly spans: WritableSpan[];
}

/**
 * Makes a watch's batches agree with its run. Their seconds count from the command's start, and whatever of the
 * run's CPU time is in no span is unseen. It changes the rows and spans that it is given, since copies are dear.
 */
export class RunTimeline {
  /** Known once it has finished, if the run's CPU time is. */
  unaccountedCpuSeconds: number | undefined;
  readonly #offsetSeconds: number;
  readonly #first: FirstProcess;
  #held: Held | undefined;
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
    const { rows, spans } = held;
    const { id } = this.#first;
    const end = rows.findLastIndex((row) => row.id === id && row.endSeconds !== undefined);
    if (rows[end]) rows[end] = this.#first.ended(rows[end], result, setUpNanos);
    const own = spans.filter((span) => span.id === id);
    const late = this.#first.lateSetUpSeconds(setUpNanos);
    const busy = own.find(({ cpuSeconds }) => cpuSeconds >= late);
    if (busy) {
      busy.cpuSeconds -= late;
      this.#cpuSeconds -= late;
    }
    if (result.cpu) {
      const unaccounted = result.cpu.userSeconds + result.cpu.systemSeconds - this.#cpuSeconds;
      this.unaccountedCpuSeconds = toNanosecond(Math.max(unaccounted, 0));
      const last = own.at(-1);
      const more = this.unaccountedCpuSeconds - this.#unseenCpuSeconds;
      if (last) last.unseenCpuSeconds = (last.unseenCpuSeconds || 0) + more;
    }
    return held;
  }

  #hold({ timeSeconds, rows, spans, lostRecords, failure }: ProcessBatch): Held {
    this.#held ??= { timeSeconds, rows: [], spans: [], lostRecords: 0 };
    const held = this.#held;
    held.timeSeconds = this.#sinceStart(timeSeconds);
    held.lostRecords += lostRecords;
    if (failure) held.failure ??= failure;
    const { id } = this.#first;
    for (const row of rows) {
      row.startSeconds = this.#sinceStart(row.startSeconds);
      if (row.endSeconds !== undefined) row.endSeconds = this.#sinceStart(row.endSeconds);
      if (row.id === id && row.endSeconds !== undefined) this.#hasFirstEnded = true;
      held.rows.push(row.id === id ? this.#first.sinceExec(row) : row);
    }
    for (const span of spans as readonly WritableSpan[]) {
      this.#cpuSeconds += span.cpuSeconds || 0;
      this.#unseenCpuSeconds += span.unseenCpuSeconds || 0;
      span.fromSeconds = this.#sinceStart(span.fromSeconds);
      span.toSeconds = this.#sinceStart(span.toSeconds);
      // What it held before exec was the launcher's memory.
      if (span.toSeconds === 0) span.rssBytes = Number.NaN;
      held.spans.push(span);
    }
    return held;
  }

  #sinceStart(seconds: number): number {
    return seconds > this.#offsetSeconds ? Math.round((seconds - this.#offsetSeconds) * 1e9) / 1e9 : 0;
  }
}
