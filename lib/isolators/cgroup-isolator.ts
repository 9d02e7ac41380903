import type { Cgroup, Controller } from '../cgroup/cgroups.js';
import { unenforceable } from '../cgroup/limits/control-files.js';
import { messageOf } from '../common/errors.js';
import { type Deferred, defer } from '../common/promises.js';
import { metricsOf, type Part } from '../metrics/table.js';
import type { Usage } from '../metrics/usage.js';
import type { StopWatching } from '../native/system.js';
import { type Allotment, limitName, NO_ALLOTMENT, type ResolvedLimits } from '../resources/limits.js';
import { readCgroupUsage } from '../sampling/cgroup-usage.js';
import { ContainerTable } from './container-table.js';
import type { ContainerInfo, Isolator, Limitation, RecoveredContainer, Warn } from './isolator.js';

const RECHECK_MS = 1000;

export interface Tracked {
  readonly container: ContainerInfo;
  /** The last one that was written, or tried. */
  allotment: Allotment;
  watching?: { limitation: Deferred<Limitation>; stop?: StopWatching };
}

/** How an isolator learns that its limit was hit. */
export interface LimitSensor {
  /** Whether `allotment` sets such a limit. */
  applies(allotment: Allotment): boolean;
  watch(cgroup: Cgroup, changed: () => void): StopWatching;
  check(cgroup: Cgroup, tracked: Tracked, notified: boolean): Promise<Limitation | undefined>;
}

const FINAL_METRICS = /^(cpu\.|io\.|memory\.(peakBytes|oomKills))/;

function obstacleTo(controller: Controller, { obstacles }: ContainerInfo): string {
  return obstacles?.[controller] ?? `the container has no ${controller} cgroup`;
}

/** The lifecycle that the isolators for one cgroup controller share. */
export abstract class CgroupIsolator implements Isolator {
  abstract readonly name: string;
  readonly supportsNesting = 'own-cgroups';
  abstract readonly enforces: readonly (keyof ResolvedLimits)[];
  protected abstract readonly controller: Controller;
  protected abstract readonly parts: readonly Part[];
  protected readonly sensor?: LimitSensor;
  protected readonly containers = new ContainerTable<Tracked>();
  protected readonly warn: Warn;

  constructor(warn: Warn) {
    this.warn = warn;
  }

  /** Writes what differs between the two allotments. */
  protected abstract apply(cgroup: Cgroup, previous: Allotment, next: Allotment): Promise<void>;

  /** Whether it needs the controller to enforce `allotment`. Returns the limit that does. */
  protected limitNeedingController({ limits }: Allotment): keyof ResolvedLimits | undefined {
    return this.enforces.find((key) => limits[key] != null);
  }

  /** A container that cannot be resized gets the controller only for a limit. */
  controllers({ plan, allotment }: Omit<ContainerInfo, 'cgroups'>): readonly Controller[] {
    return plan.cgroupLimits === 'resizable' || this.limitNeedingController(allotment)
      ? [this.controller]
      : [];
  }

  recover(containers: readonly RecoveredContainer[]): void {
    for (const container of containers)
      this.containers.add(container.id, { container, allotment: container.allotment });
  }

  async prepare(id: string, container: ContainerInfo): Promise<void> {
    this.containers.add(id, { container, allotment: NO_ALLOTMENT });
    await this.update(id, container.allotment);
  }

  async update(id: string, next: Allotment): Promise<void> {
    const tracked = this.containers.require(id);
    const { container, allotment: previous } = tracked;
    const cgroup = container.cgroups[this.controller];
    tracked.allotment = next;
    if (cgroup) {
      this.#listen(tracked);
      return this.apply(cgroup, previous, next);
    }
    const limit = this.limitNeedingController(next);
    if (limit)
      throw unenforceable(
        `cannot enforce the ${limitName(limit)} limit: ${obstacleTo(this.controller, container)}.`,
      );
  }

  watch(id: string): Promise<Limitation> {
    const tracked = this.containers.require(id);
    tracked.watching ??= { limitation: defer() };
    this.#listen(tracked);
    return tracked.watching.limitation.promise;
  }

  async finalLimitation(id: string): Promise<Limitation | undefined> {
    const tracked = this.containers.require(id);
    const cgroup = tracked.container.cgroups[this.controller];
    return cgroup && this.sensor?.applies(tracked.allotment)
      ? this.sensor.check(cgroup, tracked, false)
      : undefined;
  }

  async usage(id: string): Promise<Usage> {
    const { container } = this.containers.require(id);
    if (this.parts.length === 0 || (container.plan.figures === 'totals' && this.parts.includes('pids')))
      return {};
    if (container.cgroups[this.controller]) return this.read(container);
    return this.unmeasured(container, this.controller);
  }

  cleanup(id: string): void {
    this.containers.take(id)?.watching?.stop?.();
  }

  close(): void {
    for (const id of [...this.containers.keys()]) this.cleanup(id);
  }

  /** `run` reports only a few figures, and pays for no others. */
  protected read({ cgroups, plan }: ContainerInfo): Promise<Usage> {
    return readCgroupUsage(cgroups, this.parts, plan.figures === 'totals' ? FINAL_METRICS : undefined);
  }

  protected unmeasured(container: ContainerInfo, lacking: Controller): Usage {
    const reason = obstacleTo(lacking, container);
    const paths = metricsOf('cgroup', this.parts).map(({ name }) => name);
    return { unavailable: Object.fromEntries(paths.map((path) => [path, reason])) };
  }

  #listen(tracked: Tracked): void {
    const { sensor } = this;
    const { watching, container } = tracked;
    const cgroup = container.cgroups[this.controller];
    if (!sensor || !cgroup || !watching || watching.stop || !sensor.applies(tracked.allotment)) return;
    const check = async (notified: boolean) => {
      const limitation = await sensor.check(cgroup, tracked, notified);
      if (!limitation) return;
      watching.stop?.();
      watching.limitation.resolve(limitation);
    };
    let retry: NodeJS.Timeout | undefined;
    let missedNotice = false;
    const checkAndCarryOn = (notified: boolean): void =>
      void check(notified).catch((error) => {
        if (this.containers.get(container.id) !== tracked) return;
        this.warn(messageOf(error), container.id);
        missedNotice ||= notified;
        // The kernel will not tell again.
        clearTimeout(retry);
        retry = setTimeout(() => checkAndCarryOn(missedNotice), RECHECK_MS).unref();
      });
    watching.stop = sensor.watch(cgroup, () => checkAndCarryOn(true));
    // It may have been hit before the watch was set.
    checkAndCarryOn(false);
  }
}
