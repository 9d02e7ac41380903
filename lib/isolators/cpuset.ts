import type { Cgroup, Controller } from '../cgroup/cgroups.js';
import { readEffectiveCpus, setCpuset } from '../cgroup/limits/cpuset.js';
import type { Allotment } from '../resources/limits.js';
import { CgroupIsolator, type Tracked } from './cgroup-isolator.js';
import type { ContainerInfo, RecoveredContainer } from './isolator.js';
import { Patrol } from './patrol.js';

export class CpusetIsolator extends CgroupIsolator {
  readonly name = 'cgroups/cpuset';
  readonly enforces = ['cpuset'] as const;
  readonly measures = [] as const;
  protected readonly controller = 'cpuset';
  /** The last warning about each. */
  readonly #warned = new WeakMap<Tracked, string>();
  readonly #patrol = new Patrol<Tracked>((tracked) =>
    this.#checkCpus(tracked).then(
      () => true,
      () => true,
    ),
  );

  /** On v1 a child's cpuset keeps its parent's from shrinking, so a nested container gets one only for a limit. */
  override controllers(container: Omit<ContainerInfo, 'cgroups'>): readonly Controller[] {
    const isNested = container.id.includes('.');
    return isNested && !this.limitNeedingController(container.allotment) ? [] : super.controllers(container);
  }

  override recover(containers: readonly RecoveredContainer[]): void {
    super.recover(containers);
    for (const { id } of containers) this.#follow(this.containers.require(id));
  }

  override async update(id: string, next: Allotment): Promise<void> {
    const tracked = this.containers.require(id);
    await this.#patrol.remove(tracked);
    await super.update(id, next);
    this.#follow(tracked);
  }

  override async finalLimitation(id: string): Promise<undefined> {
    await this.#checkCpus(this.containers.require(id));
  }

  override async cleanup(id: string): Promise<void> {
    const tracked = this.containers.get(id);
    await Promise.all([tracked && this.#patrol.remove(tracked), super.cleanup(id)]);
  }

  protected async apply(cgroup: Cgroup, previous: Allotment, { limits }: Allotment): Promise<void> {
    const cpus = limits.cpuset ?? undefined;
    if (cpus !== (previous.limits.cpuset ?? undefined)) await setCpuset(cgroup, cpus);
  }

  #follow(tracked: Tracked): void {
    if (tracked.allotment.limits.cpuset) this.#patrol.add(tracked);
  }

  /** The kernel gives other CPUs, and says nothing, once one goes offline or an enclosing cpuset shrinks. */
  async #checkCpus(tracked: Tracked): Promise<void> {
    const { container, allotment } = tracked;
    const [asked, cgroup] = [allotment.limits.cpuset, container.cgroups.cpuset];
    const given = asked && cgroup && (await readEffectiveCpus(cgroup));
    if (!given || given === asked) return;
    const warning = `the cpuset limit of ${asked} does not hold: the kernel now gives it ${given}, as a CPU went offline or an enclosing cpuset changed`;
    if (this.#warned.get(tracked) !== warning) this.warn(warning, container.id);
    this.#warned.set(tracked, warning);
  }
}
