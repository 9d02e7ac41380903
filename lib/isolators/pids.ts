import type { Cgroup } from '../cgroup/cgroups.js';
import { writeControl } from '../cgroup/limits/control-files.js';
import { countRefusedForks, watchRefusedForks } from '../cgroup/limits/limit-events.js';
import type { Allotment } from '../resources/limits.js';
import { CgroupIsolator, type LimitSensor } from './cgroup-isolator.js';

const REFUSED_FORKS: LimitSensor = {
  applies: ({ limits }) => limits.pids != null,
  watch: watchRefusedForks,
  async check(cgroup, { allotment }) {
    if ((await countRefusedForks(cgroup)) === 0) return undefined;
    const message = `The limit of ${allotment.limits.pids} processes and threads was reached, so forks failed`;
    return { resource: 'pids', message, survivable: true };
  },
};

export class PidsIsolator extends CgroupIsolator {
  readonly name = 'cgroups/pids';
  readonly enforces = ['pids'] as const;
  protected readonly controller = 'pids';
  protected readonly parts = ['pids'] as const;
  protected override readonly sensor = REFUSED_FORKS;

  protected async apply(cgroup: Cgroup, previous: Allotment, { limits }: Allotment): Promise<void> {
    if (limits.pids !== previous.limits.pids) await writeControl(cgroup, 'pids.max', limits.pids ?? 'max');
  }
}
