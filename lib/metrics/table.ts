import {
  blkio,
  CPU_USAGE,
  cpuTime,
  dcgm,
  diskIo,
  type Exposure,
  failures,
  faults,
  IS_GPU,
  networkIo,
  stall,
  switches,
  traffic,
} from './exposure.js';
import type { UsagePath } from './usage.js';

export type MetricSource = 'cgroup' | 'process' | 'host' | 'network' | 'gpu' | 'gpuDevice';

/** The families of child targets, by the name of the group that asks for each. */
export const FAMILIES = {
  perCpu: { kind: 'cpu' },
  perDisk: { kind: 'disk' },
  perInterface: { kind: 'interface' },
  perThread: { kind: 'thread' },
  perFileSystem: { kind: 'filesystem' },
} as const;

export type FamilyName = keyof typeof FAMILIES;
export type ChildKind = (typeof FAMILIES)[FamilyName]['kind'];

/** What a caller asks for to get a metric. */
export type Part =
  | 'cpu'
  | 'memory'
  | 'io'
  | 'network'
  | 'load'
  | 'fileSystem'
  | 'pids'
  | 'pressure'
  | 'faults'
  | 'scheduler'
  | 'pss'
  | 'spec'
  | 'gpu'
  | 'gpuDevice';

export interface Metric {
  /** Its path in a `Usage`. */
  readonly name: string;
  readonly part: Part;
  readonly unit: 'seconds' | 'bytes' | 'count' | 'percent' | 'watts' | 'joules' | 'celsius' | 'hertz';
  /** A counter only grows. A gauge is a level at one moment. */
  readonly kind: 'counter' | 'gauge';
  /** The sources that give it for a target itself. */
  readonly sources: readonly MetricSource[];
  /** The families whose children have it, and the sources that give it there. */
  readonly keyed?: { readonly [Family in FamilyName]?: readonly MetricSource[] };
  /** What exporters say of it. */
  readonly help?: string;
  readonly prometheus?: readonly Exposure[];
  /** In OpenTelemetry: of a container, a cgroup or a GPU, and of a target that was given by its pid. */
  readonly otel?: Exposure;
  readonly otelProcess?: Exposure;
}

const CGROUP = ['cgroup'] as const;
const PROCESS = ['process'] as const;
const HOST = ['host'] as const;
const NETWORK = ['network'] as const;
const CHILDREN_ONLY = [] as const;
const GROUPS = ['cgroup', 'host'] as const;
const ALL = ['cgroup', 'process', 'host'] as const;
const GPU = ['gpu'] as const;
const DEVICE = ['gpuDevice'] as const;

/** Every metric that is read from the kernel's files or the GPU driver. docs/metrics.md says what each means. */
// biome-ignore format: a row is what it is, then how it is exported
export const METRICS = [
  { name: 'cpu.userSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: ALL, keyed: { perCpu: HOST, perThread: PROCESS },
    help: 'CPU time in user mode',
    prometheus: [{ name: 'container_cpu_user_seconds_total' }, CPU_USAGE],
    otel: cpuTime('container', 'user'), otelProcess: cpuTime('process', 'user') },
  { name: 'cpu.systemSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: ALL, keyed: { perCpu: HOST, perThread: PROCESS },
    help: 'CPU time in the kernel',
    prometheus: [{ name: 'container_cpu_system_seconds_total' }, CPU_USAGE],
    otel: cpuTime('container', 'system'), otelProcess: cpuTime('process', 'system') },
  { name: 'cpu.iowaitSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: HOST, keyed: { perCpu: HOST } },
  { name: 'cpu.stealSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: HOST, keyed: { perCpu: HOST } },
  { name: 'cpu.interruptSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: CHILDREN_ONLY, keyed: { perCpu: HOST } },
  { name: 'cpu.idleSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: CHILDREN_ONLY, keyed: { perCpu: HOST } },
  { name: 'cpu.periods', part: 'cpu', unit: 'count', kind: 'counter', sources: CGROUP,
    help: 'Quota periods in which it ran',
    prometheus: [{ name: 'container_cpu_cfs_periods_total' }],
    otel: { name: 'isometer.container.cpu.periods', unit: '{period}' } },
  { name: 'cpu.throttledPeriods', part: 'cpu', unit: 'count', kind: 'counter', sources: CGROUP,
    help: 'Periods in which its quota ran out',
    prometheus: [{ name: 'container_cpu_cfs_throttled_periods_total' }],
    otel: { name: 'isometer.container.cpu.throttled.periods', unit: '{period}' } },
  { name: 'cpu.throttledSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: CGROUP,
    help: 'Time spent throttled, summed over CPUs',
    prometheus: [{ name: 'container_cpu_cfs_throttled_seconds_total' }],
    otel: { name: 'isometer.container.cpu.throttled.time' } },
  { name: 'memory.currentBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS,
    help: 'Memory in use, page cache included',
    prometheus: [{ name: 'container_memory_usage_bytes' }], otel: { name: 'container.memory.usage' } },
  { name: 'memory.availableBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: HOST },
  { name: 'memory.totalBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: HOST },
  { name: 'memory.peakBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP,
    help: 'The most memory that it has ever used, page cache included',
    prometheus: [{ name: 'container_memory_max_usage_bytes' }],
    otel: { name: 'isometer.container.memory.max_usage', isAdditive: false } },
  { name: 'memory.rssBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: PROCESS,
    help: 'Resident memory, summed over processes',
    prometheus: [{ name: 'isometer_container_resident_bytes' }],
    otel: { name: 'isometer.container.memory.resident' }, otelProcess: { name: 'process.memory.usage' } },
  { name: 'memory.pssBytes', part: 'pss', unit: 'bytes', kind: 'gauge', sources: PROCESS },
  { name: 'memory.anonBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS,
    help: 'Anonymous memory, in bytes',
    prometheus: [{ name: 'container_memory_rss' }], otel: { name: 'container.memory.rss' } },
  { name: 'memory.fileBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS,
    help: 'Page cache, in bytes',
    prometheus: [{ name: 'container_memory_cache' }], otel: { name: 'isometer.container.memory.cache' } },
  { name: 'memory.mappedFileBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS,
    help: 'Page cache that is mapped, in bytes',
    prometheus: [{ name: 'container_memory_mapped_file' }] },
  { name: 'memory.kernelBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP,
    help: 'Kernel memory, in bytes',
    prometheus: [{ name: 'container_memory_kernel_usage' }] },
  { name: 'memory.swapBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS,
    help: 'Swap in use, in bytes',
    prometheus: [{ name: 'container_memory_swap' }], otel: { name: 'isometer.container.memory.swap' } },
  { name: 'memory.workingSetBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS,
    help: 'Memory in use, less inactive page cache',
    prometheus: [{ name: 'container_memory_working_set_bytes' }],
    otel: { name: 'container.memory.working_set' } },
  { name: 'memory.activeFileBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP,
    help: 'Page cache that was used lately',
    prometheus: [{ name: 'container_memory_total_active_file_bytes' }] },
  { name: 'memory.inactiveFileBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP,
    help: 'Page cache that is first to be reclaimed',
    prometheus: [{ name: 'container_memory_total_inactive_file_bytes' }] },
  { name: 'memory.limitHits', part: 'memory', unit: 'count', kind: 'counter', sources: CGROUP,
    help: 'Times that memory use reached its limit',
    prometheus: [{ name: 'container_memory_failcnt' }] },
  { name: 'memory.oomKills', part: 'memory', unit: 'count', kind: 'counter', sources: GROUPS,
    help: 'Processes killed for want of memory',
    prometheus: [{ name: 'container_oom_events_total' }],
    otel: { name: 'isometer.container.memory.oom_kills', unit: '{process}' } },
  { name: 'io.readBytes', part: 'io', unit: 'bytes', kind: 'counter', sources: ALL, keyed: { perDisk: GROUPS },
    help: 'Bytes read from storage',
    prometheus: [{ name: 'container_fs_reads_bytes_total' }, blkio('Read')],
    otel: diskIo('container', 'read'), otelProcess: diskIo('process', 'read') },
  { name: 'io.writeBytes', part: 'io', unit: 'bytes', kind: 'counter', sources: ALL, keyed: { perDisk: GROUPS },
    help: 'Bytes that reached a disk. For a process or a container with no I/O cgroup, pages dirtied and direct writes',
    prometheus: [{ name: 'container_fs_writes_bytes_total' }, blkio('Write')],
    otel: diskIo('container', 'write'), otelProcess: diskIo('process', 'write') },
  { name: 'io.reads', part: 'io', unit: 'count', kind: 'counter', sources: CHILDREN_ONLY, keyed: { perDisk: GROUPS },
    help: 'Reads from storage', prometheus: [{ name: 'container_fs_reads_total' }] },
  { name: 'io.writes', part: 'io', unit: 'count', kind: 'counter', sources: CHILDREN_ONLY, keyed: { perDisk: GROUPS },
    help: 'Writes to storage', prometheus: [{ name: 'container_fs_writes_total' }] },
  { name: 'io.busySeconds', part: 'io', unit: 'seconds', kind: 'counter', sources: CHILDREN_ONLY, keyed: { perDisk: HOST } },
  { name: 'io.readWaitSeconds', part: 'io', unit: 'seconds', kind: 'counter', sources: CHILDREN_ONLY, keyed: { perDisk: HOST } },
  { name: 'io.writeWaitSeconds', part: 'io', unit: 'seconds', kind: 'counter', sources: CHILDREN_ONLY, keyed: { perDisk: HOST } },
  { name: 'network.receivedBytes', part: 'network', unit: 'bytes', kind: 'counter', sources: NETWORK, keyed: { perInterface: NETWORK },
    prometheus: [traffic('receive', 'bytes')], otel: networkIo('receive') },
  { name: 'network.sentBytes', part: 'network', unit: 'bytes', kind: 'counter', sources: NETWORK, keyed: { perInterface: NETWORK },
    prometheus: [traffic('transmit', 'bytes')], otel: networkIo('transmit') },
  { name: 'network.receivedPackets', part: 'network', unit: 'count', kind: 'counter', sources: NETWORK, keyed: { perInterface: NETWORK },
    prometheus: [traffic('receive', 'packets')] },
  { name: 'network.sentPackets', part: 'network', unit: 'count', kind: 'counter', sources: NETWORK, keyed: { perInterface: NETWORK },
    prometheus: [traffic('transmit', 'packets')] },
  { name: 'network.receiveErrors', part: 'network', unit: 'count', kind: 'counter', sources: NETWORK, keyed: { perInterface: NETWORK },
    prometheus: [traffic('receive', 'errors')] },
  { name: 'network.sendErrors', part: 'network', unit: 'count', kind: 'counter', sources: NETWORK, keyed: { perInterface: NETWORK },
    prometheus: [traffic('transmit', 'errors')] },
  { name: 'network.receiveDrops', part: 'network', unit: 'count', kind: 'counter', sources: NETWORK, keyed: { perInterface: NETWORK },
    prometheus: [traffic('receive', 'packets_dropped')] },
  { name: 'network.sendDrops', part: 'network', unit: 'count', kind: 'counter', sources: NETWORK, keyed: { perInterface: NETWORK },
    prometheus: [traffic('transmit', 'packets_dropped')] },
  { name: 'load.oneMinute', part: 'load', unit: 'count', kind: 'gauge', sources: HOST },
  { name: 'load.fiveMinutes', part: 'load', unit: 'count', kind: 'gauge', sources: HOST },
  { name: 'load.fifteenMinutes', part: 'load', unit: 'count', kind: 'gauge', sources: HOST },
  { name: 'fileSystem.sizeBytes', part: 'fileSystem', unit: 'bytes', kind: 'gauge', sources: CHILDREN_ONLY, keyed: { perFileSystem: HOST } },
  { name: 'fileSystem.freeBytes', part: 'fileSystem', unit: 'bytes', kind: 'gauge', sources: CHILDREN_ONLY, keyed: { perFileSystem: HOST } },
  { name: 'fileSystem.availableBytes', part: 'fileSystem', unit: 'bytes', kind: 'gauge', sources: CHILDREN_ONLY, keyed: { perFileSystem: HOST } },
  { name: 'fileSystem.inodes', part: 'fileSystem', unit: 'count', kind: 'gauge', sources: CHILDREN_ONLY, keyed: { perFileSystem: HOST } },
  { name: 'fileSystem.freeInodes', part: 'fileSystem', unit: 'count', kind: 'gauge', sources: CHILDREN_ONLY, keyed: { perFileSystem: HOST } },
  { name: 'processes', part: 'pids', unit: 'count', kind: 'gauge', sources: ALL,
    help: 'Live processes',
    prometheus: [{ name: 'container_processes' }],
    otel: { name: 'isometer.container.process.count', unit: '{process}' } },
  { name: 'threads', part: 'pids', unit: 'count', kind: 'gauge', sources: ALL,
    help: 'Live threads',
    prometheus: [{ name: 'container_threads' }],
    otel: { name: 'isometer.container.thread.count', unit: '{thread}' }, otelProcess: { name: 'process.thread.count', unit: '{thread}' } },
  { name: 'faults.minor', part: 'faults', unit: 'count', kind: 'counter', sources: ALL,
    help: 'Page faults',
    prometheus: [...failures('pgfault')],
    otel: faults('container', 'minor'), otelProcess: faults('process', 'minor') },
  { name: 'faults.major', part: 'faults', unit: 'count', kind: 'counter', sources: ALL,
    help: 'Page faults',
    prometheus: [...failures('pgfault'), ...failures('pgmajfault')],
    otel: faults('container', 'major'), otelProcess: faults('process', 'major') },
  { name: 'scheduler.voluntarySwitches', part: 'scheduler', unit: 'count', kind: 'counter', sources: PROCESS,
    help: 'Context switches',
    otelProcess: switches('voluntary') },
  { name: 'scheduler.involuntarySwitches', part: 'scheduler', unit: 'count', kind: 'counter', sources: PROCESS,
    help: 'Context switches',
    otelProcess: switches('involuntary') },
  { name: 'scheduler.waitSeconds', part: 'scheduler', unit: 'seconds', kind: 'counter', sources: PROCESS, keyed: { perThread: PROCESS },
    help: 'Time spent waiting for a CPU',
    prometheus: [{ name: 'container_cpu_schedstat_runqueue_seconds_total' }] },
  { name: 'pressure.cpu.someSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: GROUPS,
    help: 'Time in which some task waited for a CPU',
    prometheus: [{ name: 'container_pressure_cpu_waiting_seconds_total' }], otel: stall('cpu', 'some') },
  { name: 'pressure.cpu.fullSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: CGROUP,
    help: 'Time in which every task waited for a CPU',
    prometheus: [{ name: 'container_pressure_cpu_stalled_seconds_total' }], otel: stall('cpu', 'full') },
  { name: 'pressure.memory.someSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: GROUPS,
    help: 'Time in which some task waited for memory',
    prometheus: [{ name: 'container_pressure_memory_waiting_seconds_total' }],
    otel: stall('memory', 'some') },
  { name: 'pressure.memory.fullSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: GROUPS,
    help: 'Time in which every task waited for memory',
    prometheus: [{ name: 'container_pressure_memory_stalled_seconds_total' }],
    otel: stall('memory', 'full') },
  { name: 'pressure.io.someSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: GROUPS,
    help: 'Time in which some task waited for I/O',
    prometheus: [{ name: 'container_pressure_io_waiting_seconds_total' }], otel: stall('io', 'some') },
  { name: 'pressure.io.fullSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: GROUPS,
    help: 'Time in which every task waited for I/O',
    prometheus: [{ name: 'container_pressure_io_stalled_seconds_total' }], otel: stall('io', 'full') },
  { name: 'spec.cpuQuotaSeconds', part: 'spec', unit: 'seconds', kind: 'gauge', sources: CGROUP,
    help: 'CPU time that it may use in each period',
    prometheus: [{ name: 'container_spec_cpu_quota', scale: 1e6, help: 'Microseconds of CPU time that it may use in each period' }] },
  { name: 'spec.cpuPeriodSeconds', part: 'spec', unit: 'seconds', kind: 'gauge', sources: CGROUP,
    help: 'The period of its CPU quota',
    prometheus: [{ name: 'container_spec_cpu_period', scale: 1e6, help: 'The period of its CPU quota, in microseconds' }] },
  { name: 'spec.cpuShares', part: 'spec', unit: 'count', kind: 'gauge', sources: CGROUP,
    help: 'Its share of contended CPUs. 1024 is the default',
    prometheus: [{ name: 'container_spec_cpu_shares' }] },
  { name: 'spec.cpuTickSeconds', part: 'spec', unit: 'seconds', kind: 'gauge', sources: CGROUP },
  { name: 'spec.memoryLimitBytes', part: 'spec', unit: 'bytes', kind: 'gauge', sources: CGROUP,
    help: 'Its own memory limit',
    prometheus: [{ name: 'container_spec_memory_limit_bytes', unlimited: 0 }],
    otel: { name: 'isometer.container.memory.limit' } },
  { name: 'spec.swapLimitBytes', part: 'spec', unit: 'bytes', kind: 'gauge', sources: CGROUP,
    help: 'Its own limit on swap, or on cgroup v1 on memory and swap',
    prometheus: [{ name: 'container_spec_memory_swap_limit_bytes', unlimited: 0 }] },
  { name: 'spec.memoryReservationBytes', part: 'spec', unit: 'bytes', kind: 'gauge', sources: CGROUP,
    help: 'Memory that is reserved for it',
    prometheus: [{ name: 'container_spec_memory_reservation_limit_bytes', unlimited: 0 }] },
  { name: 'spec.threadLimit', part: 'spec', unit: 'count', kind: 'gauge', sources: CGROUP,
    help: 'Its own limit on threads',
    prometheus: [{ name: 'container_threads_max', unlimited: 0 }] },
  { name: 'gpu.memoryBytes', part: 'gpu', unit: 'bytes', kind: 'gauge', sources: GPU,
    help: 'GPU memory held by its own processes',
    prometheus: [{ name: 'isometer_container_gpu_memory_bytes' }],
    otel: { name: 'isometer.container.gpu.memory.usage' }, otelProcess: { name: 'isometer.process.gpu.memory.usage' } },
  { name: 'gpu.utilizationPercent', part: 'gpu', unit: 'percent', kind: 'gauge', sources: GPU,
    help: 'GPU load of its own processes. 1 is one whole GPU',
    prometheus: [{ name: 'isometer_container_gpu_utilization_ratio', scale: 0.01 }],
    otel: { name: 'isometer.container.gpu.utilization', scale: 0.01 }, otelProcess: { name: 'isometer.process.gpu.utilization', scale: 0.01 } },
  { name: 'gpuDevice.utilizationPercent', part: 'gpuDevice', unit: 'percent', kind: 'gauge', sources: DEVICE,
    help: 'The share of the time in which any kernel ran on the GPU',
    prometheus: [dcgm('GPU_UTIL', 'percent')],
    otel: { name: 'hw.gpu.utilization', scale: 0.01, labels: { 'hw.gpu.task': 'general' } } },
  { name: 'gpuDevice.memoryUsedBytes', part: 'gpuDevice', unit: 'bytes', kind: 'gauge', sources: DEVICE,
    help: 'Memory in use on the whole GPU',
    prometheus: [dcgm('FB_USED', 'MiB', 2 ** -20)], otel: { name: 'hw.gpu.memory.usage' } },
  { name: 'gpuDevice.memoryFreeBytes', part: 'gpuDevice', unit: 'bytes', kind: 'gauge', sources: DEVICE,
    help: 'Memory of the GPU that is neither in use nor reserved by the driver',
    prometheus: [dcgm('FB_FREE', 'MiB', 2 ** -20)] },
  { name: 'gpuDevice.memoryTotalBytes', part: 'gpuDevice', unit: 'bytes', kind: 'gauge', sources: DEVICE,
    help: 'Memory of the GPU',
    prometheus: [dcgm('FB_TOTAL', 'MiB', 2 ** -20)], otel: { name: 'hw.gpu.memory.limit' } },
  { name: 'gpuDevice.unattributedMemoryBytes', part: 'gpuDevice', unit: 'bytes', kind: 'gauge', sources: DEVICE,
    help: 'GPU memory of processes that match no pid here',
    prometheus: [{ name: 'isometer_gpu_unattributed_memory_bytes' }],
    otel: { name: 'isometer.gpu.memory.unattributed' } },
  { name: 'gpuDevice.powerWatts', part: 'gpuDevice', unit: 'watts', kind: 'gauge', sources: DEVICE,
    help: 'Power drawn by the whole GPU',
    prometheus: [dcgm('POWER_USAGE', 'W')], otel: { name: 'hw.power', labels: IS_GPU } },
  { name: 'gpuDevice.powerLimitWatts', part: 'gpuDevice', unit: 'watts', kind: 'gauge', sources: DEVICE,
    help: 'The power limit of the GPU',
    prometheus: [dcgm('ENFORCED_POWER_LIMIT', 'W')] },
  { name: 'gpuDevice.energyJoules', part: 'gpuDevice', unit: 'joules', kind: 'counter', sources: DEVICE,
    help: 'Energy used by the whole GPU',
    prometheus: [dcgm('TOTAL_ENERGY_CONSUMPTION', 'mJ', 1000)], otel: { name: 'hw.energy', labels: IS_GPU } },
  { name: 'gpuDevice.temperatureCelsius', part: 'gpuDevice', unit: 'celsius', kind: 'gauge', sources: DEVICE,
    help: 'Temperature of the GPU',
    prometheus: [dcgm('GPU_TEMP', 'degrees C')], otel: { name: 'hw.temperature' } },
  { name: 'gpuDevice.smClockHertz', part: 'gpuDevice', unit: 'hertz', kind: 'gauge', sources: DEVICE,
    help: 'Clock of the multiprocessors',
    prometheus: [dcgm('SM_CLOCK', 'MHz', 1e-6)] },
  { name: 'gpuDevice.memoryClockHertz', part: 'gpuDevice', unit: 'hertz', kind: 'gauge', sources: DEVICE,
    help: 'Clock of the memory',
    prometheus: [dcgm('MEM_CLOCK', 'MHz', 1e-6)] },
] as const satisfies readonly (Metric & { name: UsagePath })[];

/** The public types are made from this, so that they promise nothing else of the table. */
export const METRIC_NAMES = METRICS.map(({ name }) => name);
export type MetricName = (typeof METRIC_NAMES)[number];

export function metricsOf(source: MetricSource, parts: readonly Part[]): Metric[] {
  return METRICS.filter((metric: Metric) => metric.sources.includes(source) && parts.includes(metric.part));
}

const OF_FAMILY: { [Family in FamilyName]?: readonly Metric[] } = {};

export function metricsOfFamily(family: FamilyName): readonly Metric[] {
  OF_FAMILY[family] ??= METRICS.filter((metric: Metric) => metric.keyed?.[family]);
  return OF_FAMILY[family];
}
