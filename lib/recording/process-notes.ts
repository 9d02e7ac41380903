// Turns the batches of a process watch into the notes of a recording.
import { toMicrosecond, toNanosecond } from '../common/time.js';
import type { ProcessBatch } from '../metrics/process-table.js';
import type { Note } from './entries.js';

export class ProcessNotes {
  readonly #shiftSeconds: number;
  readonly #index: number;
  readonly #count: number;
  #takenSeconds = 0;

  /**
   * `shiftSeconds` is the watch's epoch on the recording's clock. Of `count` watches that share a recording, each has
   * its own `index`, which keeps their ids apart.
   */
  constructor(shiftSeconds: number, index = 0, count = 1) {
    this.#shiftSeconds = shiftSeconds;
    this.#index = index;
    this.#count = count;
  }

  /** Spans come first, so that the row that ends a process is the last that is said of it. */
  of(batch: ProcessBatch, timeSeconds: number): Note[] {
    const { rows, spans, lostRecords: records, failure } = batch;
    // Each field is named, because a spread takes several times as long.
    const notes: Note[] = spans.map((span) => ({
      type: 'processSpan',
      timeSeconds,
      id: this.#idOf(span.id),
      fromSeconds: this.#timeOf(span.fromSeconds),
      toSeconds: this.#timeOf(span.toSeconds),
      cpuSeconds: toNanosecond(span.cpuSeconds),
      readBytes: span.readBytes,
      writeBytes: span.writeBytes,
      unseenCpuSeconds: toNanosecond(span.unseenCpuSeconds),
      unseenReadBytes: span.unseenReadBytes,
      unseenWriteBytes: span.unseenWriteBytes,
      rssBytes: span.rssBytes,
      threads: span.threads,
      sharesMemory: span.sharesMemory,
      parentId: this.#idOf(span.parentId),
      isGone: span.isGone,
    }));
    for (const row of rows) {
      const { id, parentId, startSeconds, endSeconds, cpuSeconds } = row;
      notes.push({
        type: 'process',
        timeSeconds,
        ...row,
        id: this.#idOf(id),
        parentId: parentId && this.#idOf(parentId),
        startSeconds: this.#timeOf(startSeconds),
        endSeconds: endSeconds === undefined ? undefined : this.#timeOf(endSeconds),
        cpuSeconds: cpuSeconds && toNanosecond(cpuSeconds),
      });
    }
    if (records > 0 || failure)
      notes.push({
        type: 'processesLost',
        timeSeconds,
        fromSeconds: this.#takenSeconds,
        records,
        discarded: 0,
        failure,
      });
    this.#takenSeconds = this.#timeOf(batch.timeSeconds);
    return notes;
  }

  /** 0 stands for no row. */
  #idOf(id: number): number {
    return id && (id - 1) * this.#count + this.#index + 1;
  }

  #timeOf(seconds: number): number {
    return toMicrosecond(seconds + this.#shiftSeconds);
  }
}
