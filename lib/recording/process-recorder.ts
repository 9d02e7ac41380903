import type { ProcessBatch } from '../metrics/process-table.js';
import { type ProcessScope, ProcessWatch, type ProcessWatchOptions } from '../sampling/processes.js';
import type { Header, Note } from './entries.js';
import { ProcessNotes } from './process-notes.js';
import type { Recorder } from './recorder.js';

/** From the worst to the best. */
const METHODS = ['polling', 'perf', 'bpf'];

/** Records the processes of scopes that share none. */
export class ProcessRecorder {
  readonly header: NonNullable<Header['processTable']>;
  /** Forks, execs and exits that came faster than they could be taken, so far. */
  lostRecords = 0;
  readonly #watches: readonly ProcessWatch[];
  #notes: readonly ProcessNotes[] | undefined;

  /** `cgroup` is the name of the target that has all of the processes, if that is a cgroup. */
  static async open(scopes: readonly ProcessScope[], options: ProcessWatchOptions, cgroup?: string) {
    const watches = await Promise.all(scopes.map((scope) => ProcessWatch.open(scope, options)));
    return new ProcessRecorder(watches, { isPrivate: options.arguments !== false, cgroup });
  }

  private constructor(watches: readonly ProcessWatch[], header: ProcessRecorder['header']) {
    this.#watches = watches;
    this.header = header;
  }

  /** What has happened since the last call. */
  take(recorder: Recorder): Note[] {
    const method = this.#notes ? [] : [this.#methodNote(recorder)];
    return [
      ...method,
      ...this.#notesOf(
        this.#watches.map((watch) => watch.take()),
        recorder,
      ),
    ];
  }

  /** The method is said again, so that one damaged batch does not cost the table. */
  async close(recorder: Recorder): Promise<Note[]> {
    const batches = await Promise.all(this.#watches.map((watch) => watch.close()));
    return [this.#methodNote(recorder), ...this.#notesOf(batches, recorder)];
  }

  /** Where the watches differ, it is the worst of their methods. */
  #methodNote({ nowSeconds }: Recorder): Note {
    const { method, fallbackReason } = this.#watches.reduce((worst, watch) =>
      METHODS.indexOf(watch.method) < METHODS.indexOf(worst.method) ? watch : worst,
    );
    return { type: 'processMethod', timeSeconds: nowSeconds, method, fallbackReason, fromSeconds: 0 };
  }

  #notesOf(batches: readonly ProcessBatch[], recorder: Recorder): Note[] {
    this.#notes ??= this.#watches.map(
      ({ epochNs }, index, all) => new ProcessNotes(recorder.secondsAt(epochNs), index, all.length),
    );
    const { nowSeconds } = recorder;
    for (const { lostRecords } of batches) this.lostRecords += lostRecords;
    return this.#notes.flatMap((notes, index) => notes.of(batches[index] as ProcessBatch, nowSeconds));
  }
}
