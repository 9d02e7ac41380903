import type { Controller } from '../cgroup/cgroups.js';
import { defer, ignore } from '../common/promises.js';
import type { ContainerObserver } from '../containers/container.js';
import type { ProcessListener } from '../containers/run-processes.js';
import type { RunResult } from '../containers/run-result.js';
import { writeKindOf } from '../metrics/method.js';
import type { MonitorOptions } from '../sampling/monitor-options.js';
import type { WorkloadTarget } from '../sampling/target.js';
import type { Entry, Header, Outcome, Readings } from './entries.js';
import { ProcessNotes } from './process-notes.js';
import { BATCH_MS, PATIENCE_MS, Recorder } from './recorder.js';
import type { RunProfile } from './run-profile.js';

/** Stacks come in chunks of a second, and what is recorded beside them keeps their pace. */
const PROFILE_BATCH_MS = 1000;
/** Readings can be far apart, or stuck. Processes and stacks wait for them for this many batches' time. */
const MOST_BATCHES_WAITED = 1.2;

/** What a run's recording holds beside its readings. */
export interface RunContents extends Pick<Header, 'processTable'> {
  readonly profile?: RunProfile;
}

type Consume = (entries: readonly Entry[], nowSeconds: number) => void;

/** Follows one counter through a run's readings, so that its last value can be set from the run's result. */
class CounterEnds {
  readonly #name: string;
  #first = Number.NaN;
  #beforeLast = Number.NaN;
  #last = Number.NaN;
  #place: { values: Float64Array; row: number } | undefined;

  constructor(name: string) {
    this.#name = name;
  }

  /** The lowest total that would not make the counter fall at its last reading. */
  get leastTotal(): number {
    return this.#beforeLast - this.#first;
  }

  /** `isHeld` says that the readings have not been written, and so can still be changed. */
  add({ columns, childKind }: Readings, isHeld: boolean): void {
    const values = childKind === undefined ? columns[this.#name] : undefined;
    values?.forEach((value, row) => {
      if (Number.isNaN(value)) return;
      if (Number.isNaN(this.#first)) this.#first = value;
      this.#beforeLast = this.#last;
      this.#last = value;
      this.#place = isHeld ? { values, row } : undefined;
    });
  }

  setTotal(total: number): void {
    const last = Math.max(this.#first + total, this.#beforeLast);
    if (this.#place && !Number.isNaN(last)) this.#place.values[this.#place.row] = last;
  }
}

/** Records a container's whole life: its first reading is from before exec, and its last from after every exit. */
export class RunRecorder implements ContainerObserver {
  readonly #options: MonitorOptions;
  readonly #command: readonly string[];
  readonly #contents: RunContents;
  #notesTimer: NodeJS.Timeout | undefined;
  #takeProcesses: (() => void) | undefined;
  /** Notes that will go with the next readings, since each write wakes two threads and costs a message. */
  #notes: Entry[] = [];
  #failure: unknown;
  #processNotes: ProcessNotes | undefined;
  #counters = newCounters();
  #recorder: Recorder | undefined;
  #done: Promise<void> = Promise.resolve();
  /**
   * The first entries wait here until the launch has succeeded, so that one that fails touches no file.
   * The last ones wait for the run's result.
   */
  #held: Entry[] = [];
  #consume: Consume | undefined;
  #isEnding = false;

  constructor(command: readonly string[], options: MonitorOptions, contents: RunContents) {
    this.#contents = contents;
    this.#command = command;
    this.#options = options;
  }

  get controllers(): readonly Controller[] | undefined {
    return this.#contents.profile?.controllers;
  }

  async begin(workload: WorkloadTarget): Promise<void> {
    const { processTable, profile } = this.#contents;
    const method = await profile?.open(workload);
    const target = { ...workload, name: this.#command[0] as string, isBeforeExec: true };
    const batchInterval = method ? PROFILE_BATCH_MS : BATCH_MS;
    const recorder = new Recorder(
      [{ target }],
      { batchInterval, ...this.#options },
      {
        command: this.#command,
        processTable,
        profile: method,
      },
    );
    const firstReading = defer<void>();
    const timer = setTimeout(firstReading.resolve, PATIENCE_MS);
    this.#recorder = recorder;
    this.#counters = newCounters();
    this.#held = [];
    this.#isEnding = false;
    this.#done = recorder.run((entries) => {
      if (recorder.readings > 0) firstReading.resolve();
      if (this.#consume && !this.#isEnding) this.#write(this.#consume, recorder, entries);
      else this.#held.push(...structuredClone(entries));
    });
    this.#notesTimer = setInterval(
      () => this.#writeNotes(recorder),
      MOST_BATCHES_WAITED * batchInterval,
    ).unref();
    await Promise.race([firstReading.promise, this.#done]).finally(() => clearTimeout(timer));
  }

  readonly listener: ProcessListener = (batch, { epochNs, takeOver, ...facts }) => {
    const recorder = this.#recorder as Recorder;
    const timeSeconds = recorder.nowSeconds;
    const method = { type: 'processMethod', timeSeconds, fromSeconds: 0, ...facts } as const;
    const first = this.#processNotes ? [] : [method];
    this.#processNotes ??= new ProcessNotes(recorder.secondsAt(epochNs));
    const notes = [...first, ...this.#processNotes.of(batch, timeSeconds)];
    this.#takeProcesses ??= takeOver();
    if (this.#isEnding) this.#held = this.#held.concat(notes);
    else this.#notes = this.#notes.concat(notes);
  };

  /** Call it once the launch has succeeded. Resolves after the last entry. */
  async deliver(open: (header: Header) => Consume, result: Promise<RunResult>): Promise<void> {
    const recorder = this.#recorder as Recorder;
    try {
      const consume = open(recorder.header);
      if (!this.#isEnding) consume(this.#follow(this.#held.splice(0), false), recorder.nowSeconds);
      this.#consume = consume;
      await this.#done;
      const totals = await result.catch(ignore);
      if (this.#failure) throw this.#failure;
      const timeSeconds = recorder.nowSeconds;
      const last = this.#follow(this.#held, true);
      if (totals) {
        this.#agreeWith(totals);
        const failure = totals.unavailable.processTable;
        if (failure)
          last.push({
            type: 'processesLost',
            timeSeconds,
            fromSeconds: 0,
            records: 0,
            discarded: 0,
            failure,
          });
        last.push({ type: 'outcome', timeSeconds, ...outcomeOf(totals) });
      }
      consume([...last, { type: 'stopped', timeSeconds }], timeSeconds);
    } finally {
      recorder.close();
    }
  }

  async end(): Promise<void> {
    this.#isEnding = true;
    clearInterval(this.#notesTimer);
    this.#held = this.#held.concat(this.#notes.splice(0));
    const recorder = this.#recorder;
    if (!recorder) return;
    recorder.stop();
    const [lastStacks = []] = await Promise.all([
      this.#contents.profile?.close(recorder),
      this.#done.catch(ignore),
    ]);
    this.#held = this.#held.concat(lastStacks);
  }

  /** Writes the entries together with all that has happened to the processes and the stacks. */
  #write(consume: Consume, recorder: Recorder, entries: Entry[]): void {
    this.#notesTimer?.refresh();
    this.#takeProcesses?.();
    const stacks = this.#contents.profile?.take(recorder) ?? [];
    const all = [...this.#notes.splice(0), ...this.#follow(entries, false), ...stacks];
    if (all.length > 0) consume(all, recorder.nowSeconds);
  }

  #writeNotes(recorder: Recorder): void {
    try {
      if (this.#consume) this.#write(this.#consume, recorder, []);
    } catch (error) {
      this.#failure ??= error;
    }
  }

  #follow(entries: Entry[], isHeld: boolean): Entry[] {
    for (const entry of entries) {
      if (entry.type !== 'readings') continue;
      for (const counter of Object.values(this.#counters)) counter.add(entry, isHeld);
    }
    return entries;
  }

  /**
   * The launcher is told exactly what each process used when it reaps it, where /proc rounds CPU time down to 10 ms.
   * So the last reading is made to give the run's own totals.
   */
  #agreeWith({ cpu, io }: RunResult): void {
    const { user, system, read, write } = this.#counters;
    if (io) {
      read.setTotal(io.readBytes);
      write.setTotal(io.writeBytes);
    }
    if (!cpu) return;
    // The kernel divides CPU time between the two by sampling, so an earlier reading of one can exceed its total.
    const total = cpu.userSeconds + cpu.systemSeconds;
    const userSeconds = Math.max(Math.min(cpu.userSeconds, total - system.leastTotal), user.leastTotal);
    user.setTotal(userSeconds);
    system.setTotal(total - userSeconds);
  }
}

function outcomeOf(result: RunResult): Outcome {
  const { exitCode, signal, limitation, message, wallSeconds, cpu, memory, io, method } = result;
  return {
    exitCode,
    signal,
    limitation,
    message,
    wallSeconds,
    cpuSeconds: cpu && cpu.userSeconds + cpu.systemSeconds,
    peakBytes: memory?.peakBytes,
    peakRssBytes: memory?.peakRssBytes,
    io: io && { readBytes: io.readBytes, writeBytes: io.writeBytes, counts: writeKindOf(method.io) },
  };
}

function newCounters() {
  return {
    user: new CounterEnds('cpu.userSeconds'),
    system: new CounterEnds('cpu.systemSeconds'),
    read: new CounterEnds('io.readBytes'),
    write: new CounterEnds('io.writeBytes'),
  };
}
