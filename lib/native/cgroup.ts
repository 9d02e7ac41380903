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
}

export const cgroupBinding = () => loadAddon<CgroupBinding>();
