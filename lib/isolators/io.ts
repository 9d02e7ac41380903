import type { Cgroup, Controller } from '../cgroup/cgroups.js';
import { setIoRates, V1_WRITES } from '../cgroup/limits/io.js';
import { inOneLine } from '../cgroup/obstacles.js';
import type { Allotment } from '../resources/limits.js';
import { CgroupIsolator } from './cgroup-isolator.js';

export class IoIsolator extends CgroupIsolator {
  readonly name = 'cgroups/blkio';
  readonly enforces = ['io'] as const;
  readonly measures = ['io'] as const;
  protected readonly controller = 'io';

  override controllers(): readonly Controller[] {
    return [this.controller];
  }

  protected async apply(cgroup: Cgroup, previous: Allotment, next: Allotment): Promise<void> {
    if (next.limits.io === previous.limits.io) return;
    const limits = next.limits.io ?? [];
    for (const { device } of previous.limits.io ?? []) {
      if (!limits.some((limit) => limit.device === device)) await setIoRates(cgroup, { device });
    }
    for (const limit of limits) await setIoRates(cgroup, limit);
    if (cgroup.version === 1 && limits.some((limit) => limit.writeBytesPerSecond ?? limit.writesPerSecond)) {
      this.warn(inOneLine(V1_WRITES));
    }
  }
}
