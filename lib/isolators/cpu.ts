import type { Cgroup, Controller } from '../cgroup/cgroups.js';
import { setCpuQuota, setCpuShare } from '../cgroup/limits/cpu.js';
import { machineCpus } from '../common/machine-cpus.js';
import type { Usage } from '../metrics/usage.js';
import type { Allotment } from '../resources/limits.js';
import { CgroupIsolator, type Tracked } from './cgroup-isolator.js';
import type { ContainerInfo, Warn } from './isolator.js';

function shareOf({ requests, limits }: Allotment): number | undefined {
  return limits.cpuWeight ? limits.cpuWeight * 10 : requests.cpus && Math.round(requests.cpus * 1000);
}

/** A quota is granted a period at a time, and the kernel notices that it is spent only at a tick on each CPU. */
function mostUnderQuota(cpus: number, seconds: number): number {
  return 1.1 * cpus * (seconds + 0.2) + 0.05 + 0.01 * machineCpus();
}

/** The CPU time that a container had used when it was first seen under its present quota. */
interface QuotaStart {
  readonly atMs: number;
  readonly cpuSeconds: number;
}

/** CPU time, weight and quota. It also reports the cgroup's pressure stall times. */
export class CpuIsolator extends CgroupIsolator {
  readonly name = 'cgroups/cpu';
  readonly enforces = ['cpus', 'cpuWeight'] as const;
  readonly measures = ['cpuacct', 'cpu', 'unified'] as const;
  protected readonly controller = 'cpu';
  readonly #capRequests: boolean;
  readonly #quotaStarts = new WeakMap<Tracked, QuotaStart | 'unjudged'>();

  constructor(warn: Warn, capRequests = false) {
    super(warn);
    this.#capRequests = capRequests;
  }

  override controllers(container: Omit<ContainerInfo, 'cgroups'>): readonly Controller[] {
    return ['cpuacct', ...super.controllers(container)];
  }

  isolate(id: string): void {
    this.#quotaStarts.set(this.containers.require(id), { atMs: performance.now(), cpuSeconds: 0 });
  }

  override async update(id: string, next: Allotment): Promise<void> {
    const tracked = this.containers.require(id);
    const changesQuota = this.#quotaOf(next) !== this.#quotaOf(tracked.allotment);
    if (!changesQuota) return super.update(id, next);
    // No reading is judged while the old quota and the new one both may hold.
    this.#quotaStarts.set(tracked, 'unjudged');
    await super.update(id, next);
    this.#quotaStarts.delete(tracked);
  }

  override checkUsage(id: string, { cpu }: Usage, askedAtMs: number): void {
    const tracked = this.containers.get(id);
    if (tracked && cpu) this.#checkQuota(tracked, askedAtMs, cpu.userSeconds + cpu.systemSeconds);
  }

  protected override limitNeedingController(allotment: Allotment) {
    return this.#quotaOf(allotment) ? 'cpus' : super.limitNeedingController(allotment);
  }

  protected async apply(cgroup: Cgroup, previous: Allotment, next: Allotment): Promise<void> {
    if (shareOf(next) !== shareOf(previous)) await setCpuShare(cgroup, shareOf(next));
    if (this.#quotaOf(next) !== this.#quotaOf(previous)) await setCpuQuota(cgroup, this.#quotaOf(next));
  }

  /** A workload with the privilege can make itself real-time, and then no quota binds it. This says so, once. */
  #checkQuota(tracked: Tracked, askedAtMs: number, cpuSeconds: number): void {
    const quota = this.#quotaOf(tracked.allotment);
    if (!quota) return;
    const start = this.#quotaStarts.get(tracked) ?? { atMs: askedAtMs, cpuSeconds };
    if (start === 'unjudged') return;
    const [used, seconds] = [cpuSeconds - start.cpuSeconds, (performance.now() - start.atMs) / 1000];
    const held = used <= mostUnderQuota(quota, seconds);
    this.#quotaStarts.set(tracked, held ? start : 'unjudged');
    if (held) return;
    this.warn(
      `the limit of ${quota} cpus did not hold: it used ${(used / seconds).toFixed(2)}. A quota does not bind real-time tasks: run it as a user who may not make any (--user)`,
      tracked.container.id,
    );
  }

  #quotaOf({ requests, limits }: Allotment): number | undefined {
    if (limits.cpus !== undefined) return limits.cpus ?? undefined;
    return this.#capRequests ? requests.cpus : undefined;
  }
}
