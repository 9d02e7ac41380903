import { withDeadline } from '../../common/deadline.js';
import { codeOf } from '../../common/errors.js';
import { openProcessTable, type ProcessRecord } from '../../native/process-table.js';
import { cgroupsAt, listMembers, locateCgroup } from '../../sampling/cgroup-location.js';
import { type Monitor, monitor } from '../../sampling/monitor.js';
import { cgroupSourcesOf } from '../../sampling/plan.js';
import type { TargetSpec } from '../../sampling/target.js';
import { CgroupModel } from './cgroup-model.js';
import { SHOWS_GPUS } from './columns.js';
import { GpuModel } from './gpu-model.js';
import { ProcessModel } from './process-model.js';

const SCAN_DEADLINE_MS = 10_000;
/** Counting a cgroup's processes lists them all, once for each level above. */
const FASTEST_COUNT_MS = 3000;

export interface TopModelOptions {
  readonly intervalMs: number;
  /** The path of the highest cgroup to read, if any. */
  readonly cgroup: string | undefined;
  readonly readsProcesses: boolean;
}

/** Keeps the models up to date. */
export class TopModels {
  readonly options: TopModelOptions;
  readonly cgroups = new CgroupModel();
  readonly processes = new ProcessModel();
  readonly gpus: GpuModel;
  readonly #watch: Monitor;
  readonly #members = new Map<string, ReadonlySet<number>>();
  readonly #readTable: (() => Promise<ProcessRecord[]>) | undefined;
  #scannedAt = 0;

  static async open(options: TopModelOptions): Promise<TopModels> {
    const machine = new TopModels(options);
    await machine.#scan();
    return machine;
  }

  private constructor(options: TopModelOptions) {
    this.#readTable = options.readsProcesses ? openProcessTable() : undefined;
    const { intervalMs, cgroup } = options;
    this.options = options;
    const targets: TargetSpec[] = cgroup === undefined ? [] : [{ cgroup }, { cgroupsUnder: cgroup }];
    this.#watch = monitor([...targets, { host: true }], {
      interval: intervalMs,
      metrics: ['cpu', 'memory', 'io', 'pids', 'load'],
      intervals: { pids: Math.max(intervalMs, FASTEST_COUNT_MS) },
      batchInterval: 20,
    });
    this.gpus = new GpuModel(intervalMs);
  }

  /** Yields after each update, and says whether it ended an interval. Until one has, there are no rates. */
  async *updates(): AsyncGenerator<{ endsInterval: boolean }> {
    for await (const batch of this.#watch) {
      // After a stall, batches come too close together to take a rate between them.
      const endsInterval =
        this.cgroups.take(batch) && performance.now() - this.#scannedAt > this.options.intervalMs / 2;
      if (endsInterval) await this.#scan();
      if (endsInterval && SHOWS_GPUS)
        this.gpus.annotate([...this.cgroups.entries, ...this.processes.entries]);
      yield { endsInterval };
    }
  }

  /** The pids in a cgroup and beneath it. */
  membersOf(path: string): ReadonlySet<number> {
    let members = this.#members.get(path);
    if (members) return members;
    try {
      const directory = cgroupSourcesOf(cgroupsAt(locateCgroup(path))).members?.path;
      members = new Set(directory ? listMembers(directory) : []);
    } catch (error) {
      if (codeOf(error) !== 'NO_SUCH_CGROUP') throw error;
      members = new Set();
    }
    this.#members.set(path, members);
    return members;
  }

  close(): void {
    this.#watch.close();
    this.gpus.close?.();
  }

  async #scan(): Promise<void> {
    this.#scannedAt = performance.now();
    this.#members.clear();
    if (!this.#readTable) return;
    this.processes.take(
      await withDeadline(this.#readTable(), SCAN_DEADLINE_MS, 'reading the processes in /proc'),
    );
  }
}
