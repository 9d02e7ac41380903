import { withDeadline } from '../common/deadline.js';
import { ignore } from '../common/promises.js';
import { monotonicSeconds } from '../common/time.js';
import type { Termination } from '../containers/termination.js';
import { describeReason, isReason } from '../metrics/reasons.js';
import { gpuSubject } from '../sampling/subject.js';
import type { TargetSpec } from '../sampling/target.js';
import { type GpuReport, Gpus } from './gpus.js';
import type { Ledger } from './ledger.js';
import type { ExportSettings } from './options.js';
import { OwnContainers } from './own-containers.js';
import { type LiveWorkload, Registry } from './registry.js';
import type { LiveFrame } from './sampler.js';
import { Targets } from './targets.js';
import type { Workload } from './workload.js';

/** Scrapes this close together share one reading, which bounds what any number of scrapers can cost. */
const SHARED_FOR_SECONDS = 0.1;
/** Half of the time that Prometheus allows by default. */
const DEADLINE_MS = 5000;

/** The data of one scrape. Use it at once, since later reads change its workloads. */
export interface Snapshot {
  readonly workloads: readonly Workload[];
  readonly gpus: readonly GpuReport[];
  /** Why no GPU could be read, though there is a driver. */
  readonly gpuFailure: string | undefined;
  /** Cgroups that are left out because their paths are not UTF-8. */
  readonly misnamed: number;
  readonly hasHost: boolean;
  readonly cpus: number;
  readonly samplers: Registry['samplers'];
  readonly peakWindowSeconds: number;
  /** On the monotonic clock. */
  readonly timeSeconds: number;
  readonly readSeconds: number;
  /** How many workloads failed or were late in this scrape, and in all scrapes so far. */
  readonly failures: number;
  readonly failuresSoFar: number;
}

export interface Persistence {
  readonly ledger?: Ledger;
  /** The terminations of containers that ended before this collector could listen. */
  readonly terminations?: readonly Termination[];
}

const isGpu = (spec: TargetSpec): spec is Extract<TargetSpec, { gpu: unknown }> =>
  'gpu' in spec && !('target' in spec);

const isOwn = ({ description }: Workload) => description.kind === 'own';

/** Supplies every exporter. It reads counters when it is asked for them, and samples in between to find peaks. */
export class Collector {
  readonly settings: ExportSettings;
  /** Gets the samples of each `interval`. */
  onFrame: (frame: LiveFrame) => void = ignore;
  readonly #registry: Registry;
  readonly #targets: Targets;
  readonly #gpus: Gpus;
  readonly #containers: OwnContainers | undefined;
  readonly #ledger: Ledger | undefined;
  readonly #hasHost: boolean;
  #shared: { snapshot: Promise<Snapshot>; until: number; isOutdated: boolean } | undefined;
  #failuresSoFar = 0;

  /** Throws as `monitor` does for a target that does not exist. */
  constructor(settings: ExportSettings, { ledger, terminations = [] }: Persistence = {}) {
    const { containerizer } = settings;
    const registry = new Registry(settings, (frame) => this.onFrame(frame));
    const targets = new Targets(registry);
    const gpus: (number | string)[] = [];
    this.settings = settings;
    this.#registry = registry;
    this.#targets = targets;
    this.#ledger = ledger;
    this.#hasHost = settings.targets.some((spec) => 'host' in spec);
    try {
      for (const spec of settings.targets) {
        if (isGpu(spec)) gpus.push(gpuSubject(spec.gpu).gpu ?? spec.gpu);
        else targets.add(spec);
      }
    } catch (error) {
      this.close();
      throw error;
    }
    this.#gpus = new Gpus(this.#hasHost ? 'all' : gpus);
    const onChange = () => {
      if (this.#shared) this.#shared.isOutdated = true;
    };
    this.#containers =
      containerizer &&
      new OwnContainers({ containerizer, registry, targets, ledger, terminations, onChange });
  }

  get cpus(): number {
    return this.#registry.machine.cpus;
  }

  collect(): Promise<Snapshot> {
    const last = this.#shared;
    if (last && !last.isOutdated && monotonicSeconds() < last.until) return last.snapshot;
    const read = async () => {
      await last?.snapshot.catch(ignore);
      // This read may miss a launch or an exit from here on, so one of those makes the next scrape read again.
      shared.isOutdated = false;
      try {
        return await this.#read();
      } finally {
        shared.until = monotonicSeconds() + SHARED_FOR_SECONDS;
      }
    };
    const shared = { snapshot: read(), until: Number.POSITIVE_INFINITY, isOutdated: false };
    this.#shared = shared;
    return shared.snapshot;
  }

  close(): void {
    this.#containers?.close();
    this.#targets.close();
    this.#registry.close();
  }

  async #read(): Promise<Snapshot> {
    const registry = this.#registry;
    const beganSeconds = monotonicSeconds();
    this.#targets.findAgain();
    const gpuRead = this.#gpus.read();
    const unread = new Set<LiveWorkload>();
    await withDeadline(this.#readAll(unread), DEADLINE_MS, 'reading').catch(ignore);
    const gpuSnapshot = await gpuRead;
    let failures = 0;
    for (const live of registry.live.values()) {
      if (unread.has(live)) live.workload.forgetReading();
      if (unread.has(live) || live.hasFailed) failures++;
      else if (gpuSnapshot) this.#gpus.attribute(gpuSnapshot, live);
    }
    unread.clear();
    registry.expire();
    const { workloads, unsaved } = await this.#save();
    failures += unsaved;
    this.#failuresSoFar += failures;
    const timeSeconds = monotonicSeconds();
    return {
      workloads,
      gpus: this.#gpus.report(gpuSnapshot),
      gpuFailure: isReason(gpuSnapshot) ? describeReason(gpuSnapshot) : undefined,
      misnamed: this.#targets.misnamed,
      hasHost: this.#hasHost,
      cpus: this.cpus,
      samplers: registry.samplers,
      peakWindowSeconds: this.settings.peakWindowSeconds,
      timeSeconds,
      readSeconds: timeSeconds - beganSeconds,
      failures,
      failuresSoFar: this.#failuresSoFar,
    };
  }

  /** Saves the ledger, and gives what may be served: our own containers only as saved, and not while it is stalled. */
  async #save(): Promise<{ workloads: Workload[]; unsaved: number }> {
    const seen = [...this.#registry.workloads.values()].filter(({ seenAt }) => seenAt !== undefined);
    this.#containers?.save();
    if (!this.#ledger || !seen.some(isOwn)) return { workloads: seen, unsaved: 0 };
    const asSaved = seen.map((workload) => (isOwn(workload) ? workload.copy() : workload));
    const workloads = (await this.#ledger.settled()) ? asSaved : seen.filter((workload) => !isOwn(workload));
    return { workloads, unsaved: seen.length - workloads.length };
  }

  /** Takes each workload out of `unread` as its reading arrives. */
  async #readAll(unread: Set<LiveWorkload>): Promise<void> {
    const registry = this.#registry;
    for (const live of registry.live.values()) unread.add(live);
    await this.#containers?.caughtUp();
    for (const live of registry.live.values()) unread.add(live);
    await Promise.all([...unread].map((live) => registry.read(live).then(() => unread.delete(live))));
    await this.#containers?.caughtUp();
  }
}
