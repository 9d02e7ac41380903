import { ignore } from '../common/promises.js';
import { limitsAt, RateMeter } from '../metrics/rates.js';
import type { Batch } from '../sampling/batch.js';
import type { MetricChoice } from '../sampling/columns.js';
import { backgroundMonitor, type Monitor, type MonitorStats } from '../sampling/monitor.js';
import type { Target, TargetSpec } from '../sampling/target.js';
import type { Workload } from './workload.js';

/** One batch of samples, with the workload of each row. */
export interface LiveFrame {
  readonly batch: Batch;
  readonly workloads: readonly (Workload | undefined)[];
  /** For each row, the highest rate of CPU use since that workload's last, in CPUs. */
  readonly cpuPeaks: Float64Array;
  readonly ended: readonly Workload[];
  /** What the batch's times count from, in milliseconds since the epoch. */
  readonly startedAt: number;
}

export interface SamplerSetup {
  readonly intervalMs: number;
  readonly batchIntervalMs: number;
  readonly metrics: readonly MetricChoice[];
  readonly machine: { readonly cpus: number; readonly tickSeconds: number };
  readonly onFrame?: (frame: LiveFrame) => void;
  readonly onEnd?: (workload: Workload) => void;
}

interface SampledWorkload {
  readonly workload: Workload;
  readonly cpuMeter: RateMeter;
  /** How long after its tick was due the last row that gave a rate was read. */
  lateSeconds: number;
}

const NO_STATS: MonitorStats = { samples: 0, missed: 0, dropped: 0, discarded: 0 };

/** Samples workloads between scrapes, and feeds their peaks. Its threads start with the first of them. */
export class Sampler {
  readonly #setup: SamplerSetup;
  readonly #byTargetId = new Map<number, SampledWorkload>();
  #monitor: Monitor | undefined;
  /** When tick 0 was due, estimated from the least late row so far. */
  #originSeconds = Number.POSITIVE_INFINITY;
  /** On the monotonic clock. */
  newestSampleSeconds = Number.NaN;

  constructor(setup: SamplerSetup) {
    this.#setup = setup;
  }

  get intervalSeconds(): number {
    return this.#setup.intervalMs / 1000;
  }

  get size(): number {
    return this.#byTargetId.size;
  }

  /** Returns a function that stops sampling it. */
  add(workload: Workload, spec: TargetSpec): () => void {
    const { intervalMs: interval, batchIntervalMs: batchInterval, metrics } = this.#setup;
    if (!this.#monitor) {
      this.#monitor = backgroundMonitor({ interval, batchInterval, metrics, buffer: '4MiB' });
      this.#consume(this.#monitor).catch(ignore);
    }
    const target = this.#monitor.add(spec)[0] as Target;
    const cpuMeter = new RateMeter(limitsAt(this.intervalSeconds, this.#setup.machine.cpus));
    this.#byTargetId.set(target.id, { workload, cpuMeter, lateSeconds: 0 });
    workload.ioMethod ??= target.method.io;
    return () => this.#monitor?.remove(target);
  }

  stats(): MonitorStats {
    return this.#monitor?.stats() ?? NO_STATS;
  }

  close(): void {
    this.#monitor?.close();
  }

  async #consume(monitor: Monitor): Promise<void> {
    const epochSeconds = Number(monitor.startedAtMonotonicNs) / 1e9;
    for await (const batch of monitor) {
      const startedAt = Date.now() - Number(process.hrtime.bigint() - monitor.startedAtMonotonicNs) / 1e6;
      this.#take(batch, epochSeconds, startedAt);
      if (this.#setup.onFrame) this.#setup.onFrame(this.#frameOf(batch, startedAt));
      for (const { id } of batch.ended) {
        const workload = this.#byTargetId.get(id)?.workload;
        this.#byTargetId.delete(id);
        if (workload) this.#setup.onEnd?.(workload);
      }
    }
  }

  #take(
    { length, ticks, targetIds, timeSeconds, columns }: Batch,
    epochSeconds: number,
    startedAt: number,
  ): void {
    const user = columns['cpu.userSeconds'] as Float64Array;
    const system = columns['cpu.systemSeconds'] as Float64Array;
    const charged = columns['memory.currentBytes'] as Float64Array;
    const resident = columns['memory.rssBytes'];
    for (let row = 0; row < length; row++) {
      const entry = this.#byTargetId.get(targetIds[row] as number);
      if (!entry) continue;
      const { sampled, memoryPeak } = entry.workload;
      const time = epochSeconds + (timeSeconds[row] as number);
      const bytes = charged[row] as number;
      memoryPeak.add(Number.isNaN(bytes) ? (resident?.[row] ?? bytes) : bytes, time);
      this.newestSampleSeconds = time;
      const cpuSeconds = (user[row] as number) + (system[row] as number);
      if (Number.isNaN(cpuSeconds)) continue;
      const origin = time - (ticks[row] as number) * this.intervalSeconds;
      this.#originSeconds = Math.min(this.#originSeconds, origin);
      this.#noteCpu(entry, cpuSeconds, time, origin - this.#originSeconds);
      const at = startedAt + 1000 * (timeSeconds[row] as number);
      if (at < sampled.at) continue;
      sampled.userSeconds = user[row] as number;
      sampled.systemSeconds = system[row] as number;
      sampled.at = at;
    }
  }

  #noteCpu(entry: SampledWorkload, cpuSeconds: number, time: number, lateSeconds: number): void {
    const { workload, cpuMeter } = entry;
    // A peak must never be overstated, so the span is the longest over which the CPU time can have been used. The
    // earlier count may have lagged by a scheduler tick, and a late row may have been read at any time in its delay.
    const slackSeconds = this.#setup.machine.tickSeconds + entry.lateSeconds + lateSeconds;
    const rate = cpuMeter.read(time, cpuSeconds, slackSeconds);
    if (rate === undefined) return;
    entry.lateSeconds = lateSeconds;
    if (Number.isNaN(rate)) return;
    workload.cpuPeak.add(rate, time);
    if (!(workload.recentCpuPeak >= rate)) workload.recentCpuPeak = rate;
  }

  #frameOf(batch: Batch, startedAt: number): LiveFrame {
    const workloads: (Workload | undefined)[] = [];
    const cpuPeaks = new Float64Array(batch.length);
    for (let row = 0; row < batch.length; row++) {
      const workload = this.#byTargetId.get(batch.targetIds[row] as number)?.workload;
      workloads.push(workload);
      cpuPeaks[row] = workload?.recentCpuPeak ?? Number.NaN;
      if (workload) workload.recentCpuPeak = Number.NaN;
    }
    const ended = batch.ended.flatMap(({ id }) => this.#byTargetId.get(id)?.workload ?? []);
    return { batch, workloads, cpuPeaks, ended, startedAt };
  }
}
