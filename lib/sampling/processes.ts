import { withDeadline } from '../common/deadline.js';
import { codeOf, messageOf } from '../common/errors.js';
import type { ProcessBatch, ProcessTableMethod } from '../metrics/process-table.js';
import { describeReason } from '../metrics/reasons.js';
import { type FeedFailure, type ProcessWatchHandle, processWatchBinding } from '../native/process-watch.js';
import { BatchUnpacker } from './process-batch.js';
import { noSuchProcess, processUnreadable } from './subject.js';

/** A tree, the directory of a cgroup, or the host. A launcher has no row. */
export type ProcessScope =
  | { readonly pid: number; readonly rootIsLauncher?: boolean }
  | { readonly cgroup: string }
  | { readonly host: true };

export interface ProcessWatchOptions {
  /** A native thread reads on these ticks, and goes on while JavaScript is blocked. */
  readonly intervalMs: number;
  /** The first ticks come this often, and then slow down to `intervalMs`. */
  readonly firstIntervalMs?: number;
  /** The `process.hrtime.bigint()` from which seconds count. Now, by default. */
  readonly epochNs?: bigint;
  /** `false` never reads command lines. */
  readonly arguments?: boolean;
  /** `false` saves a file for each busy process. Without BPF, a peak is then only the largest reading. */
  readonly peaks?: boolean;
  /** They are tried in order, and polling is always the last resort. */
  readonly methods?: readonly ProcessTableMethod[];
  /** Ticks are skipped, so that reading takes about 2% of a core at most. */
  readonly isThrifty?: boolean;
}

/** A process that is stuck in the kernel can hold up a reading of its files. */
const DEADLINE_MS = 10_000;

function describeFallback(feeds: readonly ProcessTableMethod[], failures: readonly FeedFailure[]) {
  const reasons = failures.map(({ code, what }, at) =>
    describeReason({ kind: feeds[at] === 'bpf' ? 'bpf-refused' : 'perf-records-refused', code, file: what }),
  );
  return reasons.join('; ') || undefined;
}

/** Keeps a table of the processes in a scope, and hands over what has changed. */
export class ProcessWatch {
  readonly method: ProcessTableMethod;
  /** Why the methods before `method` were not used. */
  readonly fallbackReason: string | undefined;
  readonly epochNs: bigint;
  readonly #handle: ProcessWatchHandle;
  readonly #unpacker: BatchUnpacker;

  /** Resolves once the first reading is made, and the kernel follows the scope. */
  static async open(scope: ProcessScope, options: ProcessWatchOptions): Promise<ProcessWatch> {
    const { epochNs = process.hrtime.bigint(), methods = ['bpf', 'perf'], isThrifty = false } = options;
    const binding = processWatchBinding();
    const feeds = methods.filter((method) => method !== 'polling');
    const readsArguments = options.arguments !== false;
    const { pid = 0, rootIsLauncher = false } = 'pid' in scope ? scope : {};
    const handle = binding.createProcessWatch({
      pid,
      rootIsLauncher,
      cgroup: 'cgroup' in scope ? scope.cgroup : '',
      feeds,
      intervalNs: Math.round(options.intervalMs * 1e6),
      firstIntervalNs: Math.round((options.firstIntervalMs ?? options.intervalMs) * 1e6),
      epochNs,
      readsArguments,
      readsPeaks: options.peaks !== false,
      isThrifty,
    });
    try {
      const failures = await withDeadline(binding.openProcessWatch(handle), DEADLINE_MS, 'reading /proc');
      const method = feeds[failures.length] ?? 'polling';
      const unpacker = new BatchUnpacker({ method, readsArguments });
      return new ProcessWatch(handle, unpacker, method, describeFallback(feeds, failures), epochNs);
    } catch (error) {
      if (!pid) throw error;
      throw codeOf(error) === 'ESRCH' ? noSuchProcess(pid, error) : processUnreadable(pid, error);
    }
  }

  private constructor(
    handle: ProcessWatchHandle,
    unpacker: BatchUnpacker,
    method: ProcessTableMethod,
    fallbackReason: string | undefined,
    epochNs: bigint,
  ) {
    this.#handle = handle;
    this.#unpacker = unpacker;
    this.method = method;
    this.fallbackReason = fallbackReason;
    this.epochNs = epochNs;
  }

  /** The highest sum of resident memory that a reading has found. It is NaN if too many readings failed. */
  get peakRssBytes(): number {
    return processWatchBinding().peakOfProcesses(this.#handle);
  }

  /** What the ticks have gathered. Past 128 MiB of it, processes are counted as lost. */
  take(): ProcessBatch {
    return this.#unpacker.unpack(processWatchBinding().takeProcesses(this.#handle));
  }

  /** Makes a reading now, and takes. It can hang, so call it once at a time, under a deadline. */
  async read(): Promise<ProcessBatch> {
    await processWatchBinding().readProcessWatch(this.#handle);
    return this.take();
  }

  /** Makes a last reading, waits a moment for exact figures, and takes. The batch has a row for all that still live. */
  async close(): Promise<ProcessBatch> {
    const finished = processWatchBinding().finishProcessWatch(this.#handle);
    const failure = await withDeadline(finished, DEADLINE_MS, 'the last reading of /proc').catch(messageOf);
    return failure ? { ...this.take(), failure } : this.take();
  }
}
