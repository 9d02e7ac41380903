import type { Reason } from '../metrics/reasons.js';
import type { CpuUsage, DeviceIoUsage } from '../metrics/usage.js';
import { loadAddon } from './addon.js';
import type { ListedValues } from './reading.js';
import type { CgroupSources } from './source.js';

/** It holds no descriptor, so it needs no closing. */
export type CgroupReader = { readonly brand: unique symbol };

export interface CgroupBatch {
  /** Each reader's metrics in turn. NaN is absent. */
  readonly values: Float64Array;
  /** By reader and then by metric, but only for a reader whose absences differ from its last. */
  readonly absences: readonly (readonly (Reason | undefined)[] | undefined)[];
  /** By reader, if it has any. */
  readonly devices: readonly (DeviceIoUsage[] | undefined)[];
}

interface CgroupBinding {
  /** On v1, user and system time come out no lower than in `earlier`. */
  readCgroups(
    sources: CgroupSources,
    metrics: readonly string[],
    earlier?: CpuUsage,
  ): Promise<ListedValues & { devices: DeviceIoUsage[] }>;
  createCgroupReader(sources: CgroupSources, metrics: readonly string[]): CgroupReader;
  /** It is quickest if each cgroup comes before those beneath it. */
  readCgroupBatches(batches: readonly (readonly CgroupReader[])[]): Promise<CgroupBatch>[];
  /** A line for each cgroup beneath: its inode, a space, and its path from there. It does not keep the process alive. */
  listCgroups(directory: string): Promise<string>;
  listCgroupsNow(directory: string): string;
}

export const cgroupBinding = () => loadAddon<CgroupBinding>();
