import type { Cgroup, Controller } from '../cgroup/cgroups.js';
import { setCpuQuota, setCpuShare } from '../cgroup/limits/cpu.js';
import type { Usage } from '../metrics/usage.js';
import type { Allotment } from '../resources/limits.js';
import { CgroupIsolator } from './cgroup-isolator.js';
import type { ContainerInfo, Warn } from './isolator.js';

function shareOf({ requests, limits }: Allotment): number | undefined {
  return limits.cpuWeight ? limits.cpuWeight * 10 : requests.cpus && Math.round(requests.cpus * 1000);
}

/** CPU time, weight and quota. It also reports the cgroup's pressure stall times. */
export class CpuIsolator extends CgroupIsolator {
  readonly name = 'cgroups/cpu';
  readonly enforces = ['cpus', 'cpuWeight'] as const;
  protected readonly controller = 'cpu';
  protected readonly parts = ['cpu', 'pressure'] as const;
  readonly #capRequests: boolean;

  constructor(warn: Warn, capRequests = false) {
    super(warn);
    this.#capRequests = capRequests;
  }

  override controllers(container: Omit<ContainerInfo, 'cgroups'>): readonly Controller[] {
    return ['cpuacct', ...super.controllers(container)];
  }

  override async usage(id: string): Promise<Usage> {
    const { container } = this.containers.require(id);
    if (!container.cgroups.cpuacct) return this.unmeasured(container, 'cpuacct');
    return this.read(container);
  }

  protected override limitNeedingController(allotment: Allotment) {
    return this.#quotaOf(allotment) ? 'cpus' : super.limitNeedingController(allotment);
  }

  protected async apply(cgroup: Cgroup, previous: Allotment, next: Allotment): Promise<void> {
    if (shareOf(next) !== shareOf(previous)) await setCpuShare(cgroup, shareOf(next));
    if (this.#quotaOf(next) !== this.#quotaOf(previous)) await setCpuQuota(cgroup, this.#quotaOf(next));
  }

  #quotaOf({ requests, limits }: Allotment): number | undefined {
    if (limits.cpus !== undefined) return limits.cpus ?? undefined;
    return this.#capRequests ? requests.cpus : undefined;
  }
}
