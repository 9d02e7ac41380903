import type { Cgroup, Controller } from '../cgroup/cgroups.js';
import { setCpuset } from '../cgroup/limits/cpuset.js';
import type { Allotment } from '../resources/limits.js';
import { CgroupIsolator } from './cgroup-isolator.js';
import type { ContainerInfo } from './isolator.js';

export class CpusetIsolator extends CgroupIsolator {
  readonly name = 'cgroups/cpuset';
  readonly enforces = ['cpuset'] as const;
  protected readonly controller = 'cpuset';
  protected readonly parts = [];

  /** On v1 a child's cpuset keeps its parent's from shrinking, so a nested container gets one only for a limit. */
  override controllers(container: Omit<ContainerInfo, 'cgroups'>): readonly Controller[] {
    const isNested = container.id.includes('.');
    return isNested && !this.limitNeedingController(container.allotment) ? [] : super.controllers(container);
  }

  protected async apply(cgroup: Cgroup, previous: Allotment, { limits }: Allotment): Promise<void> {
    const cpus = limits.cpuset ?? undefined;
    if (cpus !== (previous.limits.cpuset ?? undefined)) await setCpuset(cgroup, cpus);
  }
}
