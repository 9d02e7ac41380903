// The process table of a run. It is loaded only for a run that asks for it.
import { messageOf } from '../common/errors.js';
import { definedOnly } from '../common/objects.js';
import { SHORTEST_MS, USUAL_MS } from '../isolators/process/peak-sampler.js';
import type { ProcessBatch, ProcessRow, ProcessTableMethod } from '../metrics/process-table.js';
import { ProcessWatch } from '../sampling/processes.js';
import type { WorkloadTarget } from '../sampling/target.js';
import type { ContainerObserver } from './container.js';
import { FirstProcess } from './first-process.js';
import type { RunResult } from './run-result.js';
import { RunTimeline } from './run-timeline.js';

const TAKE_EVERY_MS = 500;

/** How a run's processes are being watched. */
export interface ProcessWatchFacts {
  readonly method: ProcessTableMethod;
  readonly fallbackReason?: string;
  /** `process.hrtime.bigint()` at the command's start, which is second 0 of every batch. */
  readonly epochNs: bigint;
  /** For a listener that wakes regularly anyway. From now on, batches are taken when it calls the result. */
  takeOver(): () => void;
}

/**
 * Is given every batch of a run, in order, from when `startRun` has resolved until just before its result does.
 * The spans' `cpuSeconds` and `unseenCpuSeconds` add up to the run's CPU time. It is never called if the watch
 * could not be opened, which the result's `unavailable.processTable` then explains.
 */
export type ProcessListener = (batch: ProcessBatch, watch: ProcessWatchFacts) => void;

export interface RunProcessesOptions {
  /** Whether the result gets the rows. Without that, nothing is kept for each process. */
  readonly keepsRows: boolean;
  readonly readsArguments: boolean;
  readonly listeners: readonly ProcessListener[];
}

/** One watch of a run's processes, for its result and its listeners. No failure of it fails the run. */
export class RunProcesses implements ContainerObserver {
  readonly #options: RunProcessesOptions;
  readonly #rows = new Map<number, ProcessRow>();
  #watch: ProcessWatch | undefined;
  #started: { facts: ProcessWatchFacts; timeline: RunTimeline } | undefined;
  /** As the watch gave them. The first is from before exec. */
  #waiting: ProcessBatch[] = [];
  #timer: NodeJS.Timeout | undefined;
  #hasEnded = false;
  #lostRecords = 0;
  /** Why a reading was not whole. The table stands. */
  #gap: string | undefined;
  /** Why there is no table. */
  #failure: string | undefined;

  constructor(options: RunProcessesOptions) {
    this.#options = options;
  }

  /** The watch samples memory at the pace of a run's own sampler, and so stands in for that once it is open. */
  get peakRssBytes(): number | undefined {
    return this.#watch?.peakRssBytes;
  }

  /** A launch that fails may be tried again, so this starts afresh. */
  async begin(workload: WorkloadTarget): Promise<void> {
    const { pid, rootIsLauncher } = workload;
    this.#watch = undefined;
    this.#waiting = [];
    this.#hasEnded = false;
    this.#failure = undefined;
    try {
      const options = {
        firstIntervalMs: SHORTEST_MS,
        intervalMs: USUAL_MS,
        arguments: this.#options.readsArguments,
        isThrifty: true,
      };
      this.#watch = await ProcessWatch.open({ pid: pid as number, rootIsLauncher }, options);
      this.#waiting.push(this.#watch.take());
    } catch (error) {
      this.#failure = messageOf(error);
    }
  }

  /** The launch has succeeded. `startedNanos` is 0 if the launcher was killed before it could say. */
  start(command: readonly string[], startedNanos: number): void {
    const watch = this.#watch;
    const beforeExec = this.#waiting.shift();
    const [row] = beforeExec?.rows ?? [];
    if (!watch || !beforeExec || !row) return;
    const epochNs = startedNanos ? BigInt(startedNanos) : watch.epochNs;
    const first = new FirstProcess(row, command, this.#options.readsArguments);
    const timeline = new RunTimeline(beforeExec, first, Number(epochNs - watch.epochNs) / 1e9);
    const take = () => {
      if (!this.#hasEnded) this.#attempt(() => this.#deliver(timeline.follow(this.#noted(watch.take()))));
    };
    const takeOver = () => {
      clearInterval(this.#timer);
      return take;
    };
    const { method, fallbackReason } = watch;
    this.#started = { facts: definedOnly({ method, fallbackReason, epochNs, takeOver }), timeline };
    if (!this.#hasEnded) this.#timer = setInterval(take, TAKE_EVERY_MS).unref();
  }

  async end(): Promise<void> {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    clearInterval(this.#timer);
    try {
      if (this.#watch) this.#waiting.push(await this.#watch.close());
    } catch (error) {
      this.#failure ??= messageOf(error);
    }
  }

  /** Gives the listeners the last batch, and adds the table to the result. */
  finish(result: RunResult, setUpNanos = 0): void {
    const started = this.#started;
    const last = this.#waiting.pop();
    if (started && last)
      this.#attempt(() => this.#deliver(started.timeline.finish(this.#noted(last), result, setUpNanos)));
    if (!started || this.#failure !== undefined) {
      result.unavailable.processTable = this.#failure ?? 'its processes were not watched';
      return;
    }
    const lostRecords = this.#lostRecords;
    if (lostRecords > 0)
      result.warnings.push(
        `${lostRecords} of the kernel's records of processes were lost, so the process table may lack some rows`,
      );
    if (this.#gap) result.warnings.push(`the process table may be incomplete: ${this.#gap}`);
    const { method, fallbackReason } = started.facts;
    result.method.processTable = method;
    if (!this.#options.keepsRows) return;
    const { unaccountedCpuSeconds } = started.timeline;
    result.processCoverage = definedOnly({ unaccountedCpuSeconds, lostRecords, fallbackReason });
    result.processTable = [...this.#rows.values()].sort((one, other) => one.id - other.id);
  }

  #noted(batch: ProcessBatch): ProcessBatch {
    this.#lostRecords += batch.lostRecords;
    this.#gap ??= batch.failure;
    return batch;
  }

  #deliver(batch: ProcessBatch | undefined): void {
    if (!batch || !this.#started) return;
    if (this.#options.keepsRows) for (const row of batch.rows) this.#rows.set(row.id, row);
    for (const listener of this.#options.listeners) listener(batch, this.#started.facts);
  }

  #attempt(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.#failure ??= messageOf(error);
    }
  }
}
