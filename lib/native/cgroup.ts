import type { CpuUsage, DeviceIoUsage } from '../metrics/usage.js';
import { loadAddon } from './addon.js';
import type { Reading } from './reading.js';

/** The cgroup to read for each kind of statistic. `members` is where processes and threads are counted. */
export type CgroupSources = {
  readonly [Source in 'cpuacct' | 'cpu' | 'memory' | 'io' | 'members' | 'unified']?: {
    readonly path: string;
    readonly version: 1 | 2;
    readonly hierarchy: string;
  };
};

interface CgroupBinding {
  /** On v1, user and system time come out no lower than in `earlier`. */
  readCgroups(
    sources: CgroupSources,
    metrics: readonly string[],
    earlier?: CpuUsage,
  ): Promise<Reading & { devices: DeviceIoUsage[] }>;
  /** A line for each cgroup beneath: its inode, a space, and its path from there. It does not keep the process alive. */
  listCgroups(directory: string): Promise<string>;
  listCgroupsNow(directory: string): string;
}

export const cgroupBinding = () => loadAddon<CgroupBinding>();
