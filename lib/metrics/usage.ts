import type { GpuDeviceLevels, GpuUsage } from './gpu-usage.js';

export interface CpuUsage {
  userSeconds: number;
  systemSeconds: number;
  /** These two are the host's, or one CPU's. */
  iowaitSeconds?: number;
  stealSeconds?: number;
  /** These two are one CPU's. Time in interrupts is part of `systemSeconds`. */
  interruptSeconds?: number;
  idleSeconds?: number;
  /** Quota periods that have passed, and those in which the quota ran out. */
  periods?: number;
  throttledPeriods?: number;
  throttledSeconds?: number;
}

export interface MemoryUsage {
  /** Charged to the cgroup now, page cache and kernel memory included. */
  currentBytes?: number;
  /** These two are the host's: what programs could still take without swapping, and all that it has. */
  availableBytes?: number;
  totalBytes?: number;
  /** The cgroup's high-water mark, or `peakRssBytes` where there is none. `method.memory` says which. */
  peakBytes?: number;
  /** Resident memory summed over processes: a shared page counts once for each. */
  rssBytes?: number;
  peakRssBytes?: number;
  /** Resident memory with each shared page divided among those who share it. */
  pssBytes?: number;
  anonBytes?: number;
  fileBytes?: number;
  mappedFileBytes?: number;
  kernelBytes?: number;
  swapBytes?: number;
  /** `currentBytes` less inactive page cache. */
  workingSetBytes?: number;
  activeFileBytes?: number;
  inactiveFileBytes?: number;
  /** Times that the charge reached the limit. Most end in reclaim, not in a kill. */
  limitHits?: number;
  oomKills?: number;
}

/** What is set on a cgroup itself, whatever its ancestors allow. A limit that is not set is absent. */
export interface CgroupSpec {
  cpuQuotaSeconds?: number;
  cpuPeriodSeconds?: number;
  cpuShares?: number;
  /** The scheduler's tick: how far CPU time can lag. */
  cpuTickSeconds?: number;
  memoryLimitBytes?: number;
  swapLimitBytes?: number;
  memoryReservationBytes?: number;
  threadLimit?: number;
}

export interface DeviceIoUsage {
  /** `major:minor` */
  device: string;
  readBytes: number;
  writeBytes: number;
  reads: number;
  writes: number;
}

/** Traffic to storage. Reads served from the page cache, pipes and sockets do not count. */
export interface IoUsage {
  readBytes: number;
  writeBytes: number;
  devices?: DeviceIoUsage[];
  /** The rest are one disk's: its operations, the time for which it had any, and the sum of their times. */
  reads?: number;
  writes?: number;
  busySeconds?: number;
  readWaitSeconds?: number;
  writeWaitSeconds?: number;
}

/** Time for which some, or all, tasks were stalled on a resource. */
export interface Pressure {
  someSeconds: number;
  fullSeconds?: number;
}

export interface PerfCount {
  /** Scaled up by `1 / coverage` if the counter was multiplexed. Exact up to 2^53. */
  value: number;
  unit: string;
  /** The share of the time for which the event was counting, from 0 to 1. */
  coverage: number;
}

/** What was measured. Anything else is absent, never 0, with its reason in `unavailable`. */
export interface Usage {
  cpu?: CpuUsage;
  memory?: MemoryUsage;
  io?: IoUsage;
  /** The traffic of a network namespace, or of one interface. */
  network?: {
    receivedBytes?: number;
    sentBytes?: number;
    receivedPackets?: number;
    sentPackets?: number;
    receiveErrors?: number;
    sendErrors?: number;
    receiveDrops?: number;
    sendDrops?: number;
  };
  /** The host's load averages. */
  load?: { oneMinute?: number; fiveMinutes?: number; fifteenMinutes?: number };
  /** Of one file system. `availableBytes` is `freeBytes` less what is reserved for root. */
  fileSystem?: {
    sizeBytes?: number;
    freeBytes?: number;
    availableBytes?: number;
    inodes?: number;
    freeInodes?: number;
  };
  processes?: number;
  threads?: number;
  /** Page faults. A major one had to wait for storage. */
  faults?: { minor?: number; major?: number };
  /** Context switches, and time spent ready to run but waiting for a CPU. */
  scheduler?: { voluntarySwitches?: number; involuntarySwitches?: number; waitSeconds?: number };
  pressure?: { cpu?: Pressure; memory?: Pressure; io?: Pressure };
  spec?: CgroupSpec;
  gpu?: GpuUsage;
  /** Only where the target is a GPU. Its energy counts from when it was first watched. */
  gpuDevice?: GpuDeviceLevels & { energyJoules?: number };
  /** By event name, in lower case with `_` for `-`. */
  perf?: Record<string, PerfCount>;
  /** The span that `perf` covers. `timestamp` is its start, in milliseconds since the epoch. */
  perfWindow?: { timestamp: number; durationSeconds: number };
  /** How each part was measured, as in `{ cpu: 'cgroup-v2' }`. */
  method?: Record<string, string>;
  /** Why a part or a field is absent, by its path, as in `perf.cycles`. */
  unavailable?: Record<string, string>;
}

type PathsTo<Value> = {
  [Key in keyof Value & string]-?: NonNullable<Value[Key]> extends number
    ? Key
    : NonNullable<Value[Key]> extends string | readonly unknown[]
      ? never
      : `${Key}.${PathsTo<NonNullable<Value[Key]>>}`;
}[keyof Value & string];

/** Where a number is in a `Usage`, as in `cpu.userSeconds`. */
export type UsagePath = PathsTo<Omit<Usage, 'perf' | 'method' | 'unavailable'>>;
