// What a page calls each series.
import { WRITES } from '../metrics/method.js';
import type { MetricName } from '../metrics/table.js';
import { type Series, TASK_CLOCK } from '../recording/series.js';
import type { SeriesSummary } from '../recording/summary.js';

const TITLES = new Map(
  Object.entries({
    cpu: 'CPU',
    [TASK_CLOCK]: 'CPU by the task clock',
    'cpu.userSeconds': 'CPU in user mode',
    'cpu.systemSeconds': 'CPU in the kernel',
    'cpu.iowaitSeconds': 'CPU idle and waiting for I/O',
    'cpu.stealSeconds': 'CPU stolen by the hypervisor',
    'cpu.interruptSeconds': 'CPU in interrupts',
    'cpu.idleSeconds': 'CPU idle',
    'cpu.periods': 'Quota periods',
    'cpu.throttledPeriods': 'Throttled periods',
    'cpu.throttledSeconds': 'Throttled, summed over CPUs',
    'memory.currentBytes': 'Memory with page cache',
    'memory.availableBytes': 'Available memory',
    'memory.totalBytes': 'Total memory',
    'memory.peakBytes': 'Peak memory so far',
    'memory.rssBytes': 'Resident memory',
    'memory.pssBytes': 'Proportional set size',
    'memory.anonBytes': 'Anonymous memory',
    'memory.fileBytes': 'Page cache',
    'memory.mappedFileBytes': 'Mapped page cache',
    'memory.kernelBytes': 'Kernel memory',
    'memory.swapBytes': 'Swap',
    'memory.workingSetBytes': 'Working set',
    'memory.activeFileBytes': 'Active page cache',
    'memory.inactiveFileBytes': 'Inactive page cache',
    'memory.limitHits': 'Hits of the memory limit',
    'memory.oomKills': 'Kills for want of memory',
    'io.readBytes': 'Read from storage',
    'io.writeBytes': 'Written',
    'io.reads': 'Reads',
    'io.writes': 'Writes',
    'io.busySeconds': 'Disk busy',
    'io.readWaitSeconds': 'Waiting, summed over reads',
    'io.writeWaitSeconds': 'Waiting, summed over writes',
    'network.receivedBytes': 'Received from the network',
    'network.sentBytes': 'Sent to the network',
    'network.receivedPackets': 'Packets received',
    'network.sentPackets': 'Packets sent',
    'network.receiveErrors': 'Errors in receiving',
    'network.sendErrors': 'Errors in sending',
    'network.receiveDrops': 'Incoming packets dropped',
    'network.sendDrops': 'Outgoing packets dropped',
    'load.oneMinute': 'Load average over 1 minute',
    'load.fiveMinutes': 'Load average over 5 minutes',
    'load.fifteenMinutes': 'Load average over 15 minutes',
    'fileSystem.sizeBytes': 'Size',
    'fileSystem.freeBytes': 'Free space',
    'fileSystem.availableBytes': 'Space available to users',
    'fileSystem.inodes': 'Inodes',
    'fileSystem.freeInodes': 'Free inodes',
    processes: 'Live processes',
    threads: 'Live threads',
    'faults.minor': 'Minor page faults',
    'faults.major': 'Major page faults',
    'scheduler.voluntarySwitches': 'Voluntary context switches',
    'scheduler.involuntarySwitches': 'Involuntary context switches',
    'scheduler.waitSeconds': 'Waiting for a CPU, summed over threads',
    'pressure.cpu.someSeconds': 'Some task waited for a CPU',
    'pressure.cpu.fullSeconds': 'Every task waited for a CPU',
    'pressure.memory.someSeconds': 'Some task waited for memory',
    'pressure.memory.fullSeconds': 'Every task waited for memory',
    'pressure.io.someSeconds': 'Some task waited for I/O',
    'pressure.io.fullSeconds': 'Every task waited for I/O',
    'spec.cpuQuotaSeconds': 'CPU quota',
    'spec.cpuPeriodSeconds': 'Period of the CPU quota',
    'spec.cpuShares': 'CPU shares',
    'spec.cpuTickSeconds': 'Scheduler tick',
    'spec.memoryLimitBytes': 'Memory limit',
    'spec.swapLimitBytes': 'Swap limit',
    'spec.memoryReservationBytes': 'Reserved memory',
    'spec.threadLimit': 'Thread limit',
    'gpu.memoryBytes': 'GPU memory of its processes',
    'gpu.utilizationPercent': 'GPU load of its processes',
    'gpuDevice.utilizationPercent': 'GPU busy',
    'gpuDevice.memoryUsedBytes': 'GPU memory in use',
    'gpuDevice.memoryFreeBytes': 'Free GPU memory',
    'gpuDevice.memoryTotalBytes': 'Total GPU memory',
    'gpuDevice.unattributedMemoryBytes': 'GPU memory of unknown processes',
    'gpuDevice.powerWatts': 'GPU power',
    'gpuDevice.powerLimitWatts': 'GPU power limit',
    'gpuDevice.energyJoules': 'GPU power, from its energy counter',
    'gpuDevice.temperatureCelsius': 'GPU temperature',
    'gpuDevice.smClockHertz': 'GPU multiprocessor clock',
    'gpuDevice.memoryClockHertz': 'GPU memory clock',
  } satisfies Record<MetricName | 'cpu' | typeof TASK_CLOCK, string>),
);

const UNITS = new Map(
  Object.entries({
    count: '',
    'count/s': 'per second',
    'seconds/s': '% of the time',
    percent: '%',
    'joules/s': 'watts',
    celsius: '°C',
  }),
);

const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** A write's says what it counts. A series that a later release has recorded keeps its name. */
export function titleOfSeries(name: string, { counts }: SeriesSummary): string {
  if (counts) return capitalized(WRITES[counts].label);
  const event = /^perf\.(.+)/s.exec(name)?.[1];
  return TITLES.get(name) ?? (event ? capitalized(event.replaceAll('_', ' ')) : name);
}

/** The unit in which `formatQuantity` shows it. A plain count has none. */
export function shownUnitOf({ name, unit }: Series): string {
  if (unit === 'seconds/s' && /^cpu(?!\.throttled)|^perf\.(task|cpu)_clock$/.test(name))
    return '% of one core';
  return UNITS.get(unit) ?? unit.replace(/\/s$/, ' per second');
}
