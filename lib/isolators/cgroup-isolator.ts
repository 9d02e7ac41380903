import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import type { Cgroup, Controller } from '../cgroup/cgroups.js';
import { inOneLine, obstructed } from '../cgroup/obstacles.js';
import { baseOf } from '../cgroup/owned-names.js';
import { bringBack, unitThatLosesWorkloads, wasEmptied } from '../cgroup/strays.js';
import { explainUndelegated, hasSystemd, undelegatedUnitOf } from '../cgroup/systemd-unit.js';
import { isShortage, messageOf } from '../common/errors.js';
import { type Deferred, defer, ignore } from '../common/promises.js';
import type { Usage } from '../metrics/usage.js';
import type { CgroupSources } from '../native/source.js';
import type { StopWatching } from '../native/system.js';
import { type Allotment, NO_ALLOTMENT, type ResolvedLimits } from '../resources/limits.js';
import { ContainerTable } from './container-table.js';
import type { ContainerInfo, Isolator, Limitation, RecoveredContainer, Warn } from './isolator.js';
import { Patrol } from './patrol.js';

const RECHECK_MS = 1000;

export interface Tracked {
  readonly container: ContainerInfo;
  /** The last one that was written, or tried. */
  allotment: Allotment;
  watching?: { limitation: Deferred<Limitation>; stop?: StopWatching };
  /** Why the figures of its cgroup are not whole. */
  gap?: string;
}

/** How an isolator learns that its limit was hit. */
export interface LimitSensor {
  /** Whether `allotment` sets such a limit. */
  applies(allotment: Allotment): boolean;
  watch(cgroup: Cgroup, changed: () => void): StopWatching;
  check(cgroup: Cgroup, tracked: Tracked, notified: boolean): Promise<Limitation | undefined>;
}

/** The isolators of one run, or of one containerizer, share a `warn`, and tell it of an undelegated unit once. */
const toldOfUnit = new WeakSet<Warn>();

/** The lifecycle that the isolators for one cgroup controller share. */
export abstract class CgroupIsolator implements Isolator {
  abstract readonly name: string;
  readonly supportsNesting = 'own-cgroups';
  abstract readonly enforces: readonly (keyof ResolvedLimits)[];
  /** The cgroups whose metrics a container's usage has, if the container has this isolator. */
  abstract readonly measures: readonly (keyof CgroupSources)[];
  protected abstract readonly controller: Controller;
  protected readonly sensor?: LimitSensor;
  protected readonly containers = new ContainerTable<Tracked>();
  protected readonly warn: Warn;
  readonly #patrol = new Patrol<Tracked>((tracked) =>
    this.#keepInPlace(tracked).catch((error) => {
      if (isShortage(error)) return true;
      this.warn(`cannot keep it in its ${this.controller} cgroup: ${messageOf(error)}`, tracked.container.id);
      return false;
    }),
  );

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
  controllers(container: Omit<ContainerInfo, 'cgroups'>): readonly Controller[] {
    const { plan, allotment } = container;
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
    const limit = this.limitNeedingController(next);
    if (!cgroup) {
      const { controller } = this;
      if (limit)
        throw obstructed(limit, container.obstacles?.[controller] ?? { kind: 'no-cgroup', controller });
      return;
    }
    this.#listen(tracked);
    await this.apply(cgroup, previous, next);
    if (limit && cgroup.version === 2) await this.#warnIfUndelegated(cgroup);
  }

  watch(id: string): Promise<Limitation> {
    const tracked = this.containers.require(id);
    tracked.watching ??= { limitation: defer() };
    this.#listen(tracked);
    if (tracked.container.cgroups[this.controller]?.version === 1 && hasSystemd()) this.#patrol.add(tracked);
    return tracked.watching.limitation.promise;
  }

  async finalLimitation(id: string): Promise<Limitation | undefined> {
    const tracked = this.containers.require(id);
    const cgroup = tracked.container.cgroups[this.controller];
    return cgroup && this.sensor?.applies(tracked.allotment)
      ? this.sensor.check(cgroup, tracked, false)
      : undefined;
  }

  /** Which cgroup of a container has figures that miss a part of its work, and why. */
  gapOf(id: string): { cgroup: string; reason: string } | undefined {
    const { container, gap } = this.containers.get(id) ?? {};
    const cgroup = container?.cgroups[this.controller];
    return cgroup && gap ? { cgroup: cgroup.path, reason: gap } : undefined;
  }

  /** Sees each reading of a container. It was asked for at `askedAtMs`, by `performance.now()`. */
  checkUsage?(id: string, usage: Usage, askedAtMs: number): void;

  /** It gives a promise only if there is something to wait for, since each one costs a timer for its deadline. */
  cleanup(id: string): Promise<void> | undefined {
    const tracked = this.containers.take(id);
    if (!tracked) return undefined;
    const watching = tracked.watching;
    tracked.watching = undefined;
    watching?.stop?.();
    return this.#patrol.remove(tracked)?.then(ignore);
  }

  async close(): Promise<void> {
    await Promise.all([...this.containers.keys()].map((id) => this.cleanup(id)));
  }

  async #warnIfUndelegated({ path }: Cgroup): Promise<void> {
    const unit = await undelegatedUnitOf(baseOf(path));
    if (!unit || toldOfUnit.has(this.warn)) return;
    toldOfUnit.add(this.warn);
    this.warn(inOneLine(explainUndelegated(unit)));
  }

  /** Undoes a move by systemd on cgroup v1. Returns whether one can happen. */
  async #keepInPlace(tracked: Tracked): Promise<boolean> {
    const { id, cgroups } = tracked.container;
    const [cgroup, home] = [cgroups[this.controller], cgroups.freezer];
    const unit = await unitThatLosesWorkloads();
    if (!unit || !cgroup || !home) return false;
    if (!(await wasEmptied(cgroup, home))) return true;
    tracked.gap = `systemd moved it out of its ${this.controller} cgroup for a moment: set Delegate=yes on ${unit.name}`;
    // Even one that exists may be new, and have no limits: making a nested container's makes its parent's.
    await mkdir(cgroup.path, { recursive: true });
    try {
      await this.apply(cgroup, NO_ALLOTMENT, tracked.allotment);
      tracked.watching?.stop?.();
      if (tracked.watching) tracked.watching.stop = undefined;
      this.#listen(tracked);
      await bringBack(cgroup, home);
    } catch (error) {
      // While it is empty, systemd may remove it again. The next round makes it anew.
      if (!existsSync(cgroup.path)) return true;
      throw error;
    }
    this.warn(`${tracked.gap}. It is back, with its limits`, id);
    return true;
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
