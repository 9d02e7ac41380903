import { codeOf } from '../../common/errors.js';
import type { Cgroup } from '../cgroups.js';
import { unenforceable, writeControl } from './control-files.js';

const PERIOD_MICROS = 100_000;
const SMALLEST_QUOTA_MICROS = 1000;

const clamp = (value: number, least: number, most: number) =>
  Math.min(Math.max(Math.floor(value), least), most);

/** A share is in thousandths of the default one, so that 0.29 cpus gives weight 29 and not 28. */
export async function setCpuShare(cgroup: Cgroup, thousandths = 1000): Promise<void> {
  if (cgroup.version === 2) await writeControl(cgroup, 'cpu.weight', clamp(thousandths / 10, 1, 10_000));
  else await writeControl(cgroup, 'cpu.shares', clamp((thousandths * 1024) / 1000, 2, 262_144));
}

export async function setCpuQuota(cgroup: Cgroup, cpus: number | undefined): Promise<void> {
  const quota = cpus && Math.max((Math.round(cpus * 1000) * PERIOD_MICROS) / 1000, SMALLEST_QUOTA_MICROS);
  if (cgroup.version === 2) return writeControl(cgroup, 'cpu.max', `${quota ?? 'max'} ${PERIOD_MICROS}`);
  await writeControl(cgroup, 'cpu.cfs_period_us', PERIOD_MICROS);
  await writeControl(cgroup, 'cpu.cfs_quota_us', quota ?? -1).catch((error: Error) => {
    if (codeOf(error.cause) !== 'EINVAL') throw error;
    throw unenforceable(
      `cpus limit: cgroup v1 refuses ${cpus}, which is above an enclosing cgroup's quota or below a nested one's. Choose a value between them.`,
      error.cause,
    );
  });
}
