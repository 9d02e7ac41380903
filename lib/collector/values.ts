import { valueAtPath } from '../common/objects.js';
import { hasTrait } from '../metrics/method.js';
import { METRICS, type Metric, type MetricName, metricsOfFamily } from '../metrics/table.js';
import type { DeviceIoUsage, Usage } from '../metrics/usage.js';

export const TABLE: readonly Metric[] = METRICS;

/** One for each row of the table. NaN is absent, and Infinity is a limit that is not set. */
export type Values = Float64Array;

export const slotOf = (name: MetricName) => TABLE.findIndex((metric) => metric.name === name);
export const valueAt = (values: Values, slot: number) => values[slot] as number;
export const noValues = (): Values => new Float64Array(TABLE.length).fill(Number.NaN);

export const USER = slotOf('cpu.userSeconds');
export const SYSTEM = slotOf('cpu.systemSeconds');
export const MEMORY = slotOf('memory.currentBytes');
export const RESIDENT = slotOf('memory.rssBytes');
export const MEMORY_PEAK = slotOf('memory.peakBytes');
export const MEMORY_LIMIT = slotOf('spec.memoryLimitBytes');
export const OOM_KILLS = slotOf('memory.oomKills');

/** One disk or interface of a workload. */
export interface ChildValues {
  /** A disk's is `major:minor`. */
  readonly name: string;
  /** In the order of `metricsOfFamily`. */
  readonly values: readonly number[];
}

/** Everything that one read of one workload gave. */
export interface Measurement {
  readonly values: Values;
  /** Where I/O is known by device. */
  disks?: readonly ChildValues[];
  /** By the name of a metric or a part: why it is absent, in words that many workloads share. */
  absences?: Readonly<Record<string, string>>;
}

const PATHS = TABLE.map(({ name }) => name.split('.'));

const DISK_FIELDS = metricsOfFamily('perDisk').map(({ name }) => name.slice('io.'.length));

/** These two convert from and to the form that results and the ledger have. */
export const toDisks = (devices?: readonly DeviceIoUsage[]) =>
  devices?.map((io) => ({
    name: io.device,
    values: DISK_FIELDS.map((field) => Number(valueAtPath(io, [field]))),
  }));

export const toDevices = (disks?: readonly ChildValues[]) =>
  disks?.map(({ name, values }) => {
    const fields = DISK_FIELDS.map((field, at) => [field, values[at]]).filter(([, value]) =>
      Number.isFinite(value),
    );
    return { device: name, ...Object.fromEntries(fields) } as DeviceIoUsage;
  });

export function measurementOf(usage: Usage): Measurement {
  const values = Float64Array.from(PATHS, (path) => Number(valueAtPath(usage, path)));
  // A sampled peak of resident memory must not pass for the kernel's high-water mark.
  if (hasTrait(usage.method?.memory, 'sampled')) values[MEMORY_PEAK] = Number.NaN;
  return { values, disks: toDisks(usage.io?.devices) };
}
