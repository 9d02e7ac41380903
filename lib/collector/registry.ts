import { machineCpus } from '../common/machine-cpus.js';
import { monotonicSeconds } from '../common/time.js';
import { systemBinding } from '../native/system.js';
import type { Subject } from '../sampling/subject.js';
import type { TargetSpec } from '../sampling/target.js';
import type { ExportSettings } from './options.js';
import { type LiveFrame, Sampler } from './sampler.js';
import type { Measurement } from './values.js';
import { type Description, Workload } from './workload.js';

/** How a live workload is measured. */
export interface WorkloadReader {
  readonly subject: Subject;
  /** What to sample between scrapes. */
  readonly spec: TargetSpec;
  /** Brings the workload up to date, or ends it. */
  read(): Promise<void>;
  close?(): void;
}

export interface LiveWorkload {
  readonly workload: Workload;
  readonly reader: WorkloadReader;
  readonly stops: (() => void)[];
  /** The read in progress. A second one is never started beside it. */
  reading?: Promise<void> | undefined;
  hasFailed?: boolean;
}

/** The most ended workloads that are kept, so that a host with many short-lived cgroups has a page of bounded size. */
const MOST_ENDED = 2000;

/** Holds the workloads that are exported: the running ones, which it samples, and those in their grace period. */
export class Registry {
  /** By their `id` label, so no two have the same. */
  readonly workloads = new Map<string, Workload>();
  readonly live = new Map<Workload, LiveWorkload>();
  readonly samplers: { readonly base: Sampler; readonly peak: Sampler };
  readonly machine = { cpus: machineCpus(), tickSeconds: systemBinding().schedulerTickSeconds() };
  readonly #settings: ExportSettings;
  /** In the order in which they ended. */
  readonly #ended = new Set<Workload>();
  #isClosed = false;

  constructor(settings: ExportSettings, onFrame: (frame: LiveFrame) => void) {
    const { intervalMs, peakIntervalMs } = settings;
    const { machine } = this;
    // One of our own containers ends with its termination, which has the final figures.
    const onEnd = (workload: Workload) =>
      workload.description.kind !== 'own' && this.live.has(workload) && this.end(workload);
    const batchIntervalMs = Math.min(intervalMs, 1000);
    this.#settings = settings;
    this.samplers = {
      base: new Sampler({
        machine,
        batchIntervalMs,
        intervalMs,
        metrics: ['cpu', 'memory', 'io'],
        onFrame,
        onEnd,
      }),
      // Its batches come more often, so that the stream reports a peak with the base sample that is nearest in time.
      peak: new Sampler({
        machine,
        batchIntervalMs: batchIntervalMs / 4,
        intervalMs: peakIntervalMs,
        metrics: ['cpu', 'memory'],
      }),
    };
  }

  /** The new workload replaces any other with its id. */
  create(description: Description): Workload {
    const workload = new Workload(description, this.#settings.peakWindowSeconds);
    const former = this.workloads.get(description.names.id);
    if (former) this.remove(former);
    this.workloads.set(description.names.id, workload);
    return workload;
  }

  /** Starts to sample a workload, and reads it straight away, so that it has values however soon it ends. */
  start(workload: Workload, reader: WorkloadReader): void {
    if (this.#isClosed) {
      reader.close?.();
      return;
    }
    const live: LiveWorkload = { workload, reader, stops: [] };
    this.live.set(workload, live);
    live.stops.push(this.samplers.base.add(workload, reader.spec));
    if (this.#wantsPeaks(workload.description))
      live.stops.push(this.samplers.peak.add(workload, reader.spec));
    void this.read(live);
  }

  /** Never rejects. */
  read(live: LiveWorkload): Promise<void> {
    const settle = (hasFailed: boolean) => {
      live.reading = undefined;
      live.hasFailed = hasFailed;
      if (hasFailed) live.workload.forgetReading();
    };
    live.reading ??= live.reader.read().then(
      () => settle(false),
      () => settle(true),
    );
    return live.reading;
  }

  end(workload: Workload, final?: Measurement): void {
    this.#stop(workload);
    workload.end(final);
    if (this.workloads.get(workload.description.names.id) === workload) this.#ended.add(workload);
    this.expire();
  }

  remove(workload: Workload): void {
    const { id } = workload.description.names;
    this.#stop(workload);
    workload.end();
    this.#ended.delete(workload);
    if (this.workloads.get(id) === workload) this.workloads.delete(id);
  }

  expire(): void {
    const earliest = monotonicSeconds() - this.#settings.graceSeconds;
    for (const workload of this.#ended) {
      if ((workload.endedAtSeconds ?? 0) > earliest && this.#ended.size <= MOST_ENDED) break;
      this.remove(workload);
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const sampler of Object.values(this.samplers)) sampler.close();
    for (const { reader } of this.live.values()) reader.close?.();
    this.live.clear();
  }

  #wantsPeaks({ kind }: Description): boolean {
    const { peakScope, peakIntervalMs, intervalMs } = this.#settings;
    if (peakIntervalMs >= intervalMs || peakScope === 'none') return false;
    return peakScope === 'all' || (kind !== 'cgroup' && kind !== 'host');
  }

  #stop(workload: Workload): void {
    const live = this.live.get(workload);
    this.live.delete(workload);
    for (const stop of live?.stops ?? []) stop();
    live?.reader.close?.();
  }
}
