// On cgroup v1, systemd moves every process of a unit that it has not delegated into the unit's own cgroup of a
// controller, whenever another unit's start or stop turns that controller on or off. It may remove ours too.
import { codeOf } from '../common/errors.js';
import { systemBinding } from '../native/system.js';
import type { Cgroup } from './cgroups.js';
import { currentLayout } from './layout.js';
import { readControl } from './limits/control-files.js';
import { childCgroupNames } from './owned-names.js';
import { type Unit, undelegatedUnitOf } from './systemd-unit.js';

/** A process that forks while it is being moved can leave a child behind. */
const MOST_PASSES = 10;

const readProcesses = async (cgroup: Cgroup) =>
  (await readControl(cgroup, 'cgroup.procs'))?.match(/\d+/g) ?? [];

/** The unit of this process, if systemd may move its workloads so. */
export async function unitThatLosesWorkloads(): Promise<Unit | undefined> {
  const systemds = currentLayout().find(({ controllers }) => controllers.includes('name=systemd'));
  return systemds && undelegatedUnitOf(systemds.own);
}

/** `home` is the container's cgroup in a hierarchy where systemd moves nothing. */
export async function wasEmptied(cgroup: Cgroup, home: Cgroup): Promise<boolean> {
  if ((await readProcesses(cgroup)).length > 0) return false;
  // A workload may have moved into cgroups of its own.
  if (childCgroupNames(cgroup.path).some((name) => !name.startsWith('nested.'))) return false;
  return (await readProcesses(home)).length > 0;
}

export async function bringBack(cgroup: Cgroup, home: Cgroup): Promise<void> {
  for (let pass = 0; pass < MOST_PASSES; pass++) {
    const inside = new Set(await readProcesses(cgroup));
    const strays = (await readProcesses(home)).filter((pid) => !inside.has(pid));
    if (strays.length === 0) return;
    for (const pid of strays) {
      await systemBinding()
        .writeKernelFile(`${cgroup.path}/cgroup.procs`, pid)
        .catch((error) => {
          if (codeOf(error) !== 'ESRCH') throw error;
        });
    }
  }
}
