import { parseCpuList } from '../../resources/cpu-list.js';
import type { Cgroup } from '../cgroups.js';
import { readControl, unenforceable, writeControl } from './control-files.js';

const effectiveFile = ({ version }: Cgroup) =>
  version === 2 ? 'cpuset.cpus.effective' : 'cpuset.effective_cpus';

/** The CPUs that the kernel gives the cgroup now, as in `0-3,8`. */
export const readEffectiveCpus = (cgroup: Cgroup) => readControl(cgroup, effectiveFile(cgroup));

export async function setCpuset(cgroup: Cgroup, cpus: string | undefined): Promise<void> {
  const allowed = (await readControl(cgroup, `../${effectiveFile(cgroup)}`)) ?? '';
  // v2 accepts CPUs that it cannot give, and then runs the workload on any of the others.
  const usable = new Set(parseCpuList(allowed));
  const missing = cpus === undefined ? undefined : parseCpuList(cpus).find((cpu) => !usable.has(cpu));
  if (missing !== undefined) {
    throw unenforceable(
      `cpuset limit: CPU ${missing} is offline or not ours to use. Choose from ${allowed}.`,
    );
  }
  await writeControl(cgroup, 'cpuset.cpus', cpus ?? allowed);
}
