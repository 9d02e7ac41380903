import type { CpuUsage, DeviceIoUsage } from '../metrics/usage.js';
import { loadAddon } from './addon.js';
import type { ListedValues } from './reading.js';
import type { CgroupSources } from './source.js';

interface CgroupBinding {
  /** On v1, user and system time come out no lower than in `earlier`. */
  readCgroups(
    sources: CgroupSources,
    metrics: readonly string[],
    earlier?: CpuUsage,
  ): Promise<ListedValues & { devices: DeviceIoUsage[] }>;
  /** A line for each cgroup beneath: its inode, a space, and its path from there. It does not keep the process alive. */
  listCgroups(directory: string): Promise<string>;
  listCgroupsNow(directory: string): string;
}

export const cgroupBinding = () => loadAddon<CgroupBinding>();
