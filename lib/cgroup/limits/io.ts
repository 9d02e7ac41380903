import { IO_RATES, type IoRate, type ResolvedIoLimit } from '../../resources/io-limits.js';
import type { Cgroup } from '../cgroups.js';
import type { ObstacleWording } from '../obstacles.js';
import { writeControl } from './control-files.js';

const KERNEL_NAMES: Record<IoRate, { v1: string; v2: string }> = {
  readBytesPerSecond: { v1: 'read_bps', v2: 'rbps' },
  writeBytesPerSecond: { v1: 'write_bps', v2: 'wbps' },
  readsPerSecond: { v1: 'read_iops', v2: 'riops' },
  writesPerSecond: { v1: 'write_iops', v2: 'wiops' },
};

export const V1_WRITES: ObstacleWording = {
  reason: 'cgroup v1 limits only direct and synced writes, not those left in the page cache',
  fix: 'use cgroup v2',
};

/** Sets all four rates of one disk. One that is not given is lifted. */
export async function setIoRates(cgroup: Cgroup, limit: ResolvedIoLimit): Promise<void> {
  if (cgroup.version === 2) {
    const rates = IO_RATES.map((rate) => `${KERNEL_NAMES[rate].v2}=${limit[rate] ?? 'max'}`);
    return writeControl(cgroup, 'io.max', `${limit.device} ${rates.join(' ')}`);
  }
  for (const rate of IO_RATES) {
    await writeControl(
      cgroup,
      `blkio.throttle.${KERNEL_NAMES[rate].v1}_device`,
      `${limit.device} ${limit[rate] ?? 0}`,
    );
  }
}
