import { setTimeout as sleep } from 'node:timers/promises';
import { withDeadline } from '../../common/deadline.js';
import { codeOf } from '../../common/errors.js';
import { readProcesses } from '../../native/process-table.js';
import { cgroupsAt, listMembers, locateCgroup } from '../../sampling/cgroup-location.js';
import { type Monitor, monitor } from '../../sampling/monitor.js';
import { cgroupSourcesOf } from '../../sampling/plan.js';
import { ProcessWatch } from '../../sampling/processes.js';
import type { TargetSpec } from '../../sampling/target.js';
import { CgroupModel } from './cgroup-model.js';
import { SHOWS_GPUS } from './columns.js';
import { SHORTEST_INTERVAL_MS } from './entry.js';
import { GpuModel } from './gpu-model.js';
import { HostModel } from './host-model.js';
import { ProcessModel } from './process-model.js';
import { type Ordering, type TopListing, type TopPlace, threadOwnersAt } from './rows.js';
import { ThreadModel } from './thread-model.js';

const SCAN_DEADLINE_MS = 10_000;
/** Processes are read at each update, so the watch's own ticks are kept out of the way. */
const WATCH_INTERVAL_MS = 86_400_000;
/** Counting a cgroup's processes lists them all, once for each level above. */
const FASTEST_COUNT_MS = 3000;
const HEADER_METRICS = ['load', 'perCpu'] as const;

export interface TopModelOptions {
  readonly intervalMs: number;
  /** The path of the highest cgroup to read, if any. */
  readonly cgroup: string | undefined;
  /** The root of the only tree to read. Without it, every process is read. */
  readonly pid: number | undefined;
  readonly hasHeader: boolean;
  readonly readsArguments: boolean;
}

/** Keeps the models up to date. */
export class TopModels implements TopListing {
  readonly options: TopModelOptions;
  readonly host: HostModel;
  readonly cgroups = new CgroupModel();
  readonly processes = new ProcessModel();
  readonly threads = new ThreadModel();
  readonly gpus: GpuModel;
  readonly #monitor: Monitor;
  readonly #members = new Map<string, ReadonlySet<number>>();
  #opening: Promise<void> | undefined;
  /** When the processes were last read, which on a busy machine is some time before they are shown. */
  processesReadAt: Date | undefined;
  #watch: ProcessWatch | undefined;
  #updatedAt = performance.now();
  #openedAt = 0;

  constructor(options: TopModelOptions) {
    const { intervalMs, cgroup, hasHeader } = options;
    this.options = options;
    const targets: TargetSpec[] = cgroup === undefined ? [] : [{ cgroup }, { cgroupsUnder: cgroup }];
    this.#monitor = monitor([...targets, { host: true }], {
      interval: intervalMs,
      metrics: ['cpu', 'memory', 'io', 'pids', ...(hasHeader ? HEADER_METRICS : [])],
      intervals: { pids: Math.max(intervalMs, FASTEST_COUNT_MS) },
      batchInterval: 20,
    });
    this.host = new HostModel(intervalMs);
    this.gpus = new GpuModel(intervalMs);
  }

  /** Yields after each update, and says whether it ended an interval. Until one has, there are no rates. */
  async *updates(): AsyncGenerator<{ endsInterval: boolean }> {
    for await (const batch of this.#monitor) {
      this.cgroups.take(batch);
      // After a stall, batches come too close together to take a rate between them.
      const endsInterval =
        this.host.take(batch) && performance.now() - this.#updatedAt > this.options.intervalMs / 2;
      if (endsInterval) await this.#update();
      if (endsInterval && SHOWS_GPUS)
        this.gpus.annotate([...this.cgroups.entries, ...this.processes.entries]);
      yield { endsInterval };
    }
  }

  /** No process is read until this is first called. */
  watchProcesses(): Promise<void> {
    this.#opening ??= this.#openWatch();
    return this.#opening;
  }

  /** Begins to read what a place shows, and stops reading the threads that it does not. True if there are new rows. */
  async prepare(place: TopPlace, ordering: Ordering): Promise<boolean> {
    const isFirst = place.subject === 'processes' && !this.#watch;
    if (isFirst) await this.watchProcesses();
    return (await this.threads.follow(threadOwnersAt(place, ordering, this))) || isFirst;
  }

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
    this.#monitor.close();
    this.gpus.close?.();
  }

  async #openWatch(): Promise<void> {
    const options = {
      intervalMs: WATCH_INTERVAL_MS,
      arguments: this.options.readsArguments,
      peaks: false,
      methods: ['bpf', 'polling'] as const,
    };
    const { pid } = this.options;
    const watch = await ProcessWatch.open(pid === undefined ? { host: true } : { pid }, options);
    this.processes.take(watch.take(), watch.method);
    this.#watch = watch;
    this.#openedAt = performance.now();
  }

  async #update(): Promise<void> {
    this.#updatedAt = performance.now();
    this.#members.clear();
    const watch = this.#watch;
    if (!watch) return;
    // The watch may have opened just before this tick, and a rate over so short a time would be noise.
    const earlyMs = this.#openedAt + SHORTEST_INTERVAL_MS / 2 - this.#updatedAt;
    if (earlyMs > 0) await sleep(earlyMs);
    const { pid } = this.options;
    const [batch, outside] = await withDeadline(
      Promise.all([watch.read(), pid === undefined ? [] : readProcesses([pid]), this.threads.read()]),
      SCAN_DEADLINE_MS,
      'reading the processes in /proc',
    );
    this.processes.take(batch, watch.method);
    const ageMs = Number(process.hrtime.bigint() - watch.epochNs) / 1e6 - batch.timeSeconds * 1000;
    this.processesReadAt = new Date(Date.now() - ageMs);
    for (const { pid, parentPid } of outside) this.processes.setOuterParent(pid, parentPid);
  }
}
