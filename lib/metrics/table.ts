export type MetricSource = 'cgroup' | 'process' | 'host' | 'gpu' | 'gpuDevice';

export interface Metric {
  /** Its path in a `Usage`. */
  readonly name: string;
  /** What a caller asks for to get it. */
  readonly part:
    | 'cpu'
    | 'memory'
    | 'io'
    | 'pids'
    | 'pressure'
    | 'faults'
    | 'scheduler'
    | 'pss'
    | 'gpu'
    | 'gpuDevice';
  readonly unit: 'seconds' | 'bytes' | 'count' | 'percent' | 'watts' | 'joules' | 'celsius' | 'hertz';
  /** A counter only grows. A gauge is a level at one moment. */
  readonly kind: 'counter' | 'gauge';
  /** The readers that give it. */
  readonly sources: readonly MetricSource[];
}

const CGROUP = ['cgroup'] as const;
const PROCESS = ['process'] as const;
const GROUPS = ['cgroup', 'host'] as const;
const ALL = ['cgroup', 'process', 'host'] as const;
const GPU = ['gpu'] as const;
const DEVICE = ['gpuDevice'] as const;

/** Every metric that is read from the kernel's files or the GPU driver. docs/metrics.md says what each means. */
// biome-ignore format: one row to a line
export const METRICS = [
  { name: 'cpu.userSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: ALL },
  { name: 'cpu.systemSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: ALL },
  { name: 'cpu.periods', part: 'cpu', unit: 'count', kind: 'counter', sources: CGROUP },
  { name: 'cpu.throttledPeriods', part: 'cpu', unit: 'count', kind: 'counter', sources: CGROUP },
  { name: 'cpu.throttledSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: CGROUP },
  { name: 'memory.currentBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS },
  { name: 'memory.peakBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP },
  { name: 'memory.rssBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: PROCESS },
  { name: 'memory.pssBytes', part: 'pss', unit: 'bytes', kind: 'gauge', sources: PROCESS },
  { name: 'memory.anonBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS },
  { name: 'memory.fileBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS },
  { name: 'memory.mappedFileBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS },
  { name: 'memory.kernelBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP },
  { name: 'memory.swapBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS },
  { name: 'memory.workingSetBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: GROUPS },
  { name: 'memory.oomKills', part: 'memory', unit: 'count', kind: 'counter', sources: GROUPS },
  { name: 'io.readBytes', part: 'io', unit: 'bytes', kind: 'counter', sources: ALL },
  { name: 'io.writeBytes', part: 'io', unit: 'bytes', kind: 'counter', sources: ALL },
  { name: 'processes', part: 'pids', unit: 'count', kind: 'gauge', sources: ALL },
  { name: 'threads', part: 'pids', unit: 'count', kind: 'gauge', sources: ALL },
  { name: 'faults.minor', part: 'faults', unit: 'count', kind: 'counter', sources: ALL },
  { name: 'faults.major', part: 'faults', unit: 'count', kind: 'counter', sources: ALL },
  { name: 'scheduler.voluntarySwitches', part: 'scheduler', unit: 'count', kind: 'counter', sources: PROCESS },
  { name: 'scheduler.involuntarySwitches', part: 'scheduler', unit: 'count', kind: 'counter', sources: PROCESS },
  { name: 'scheduler.waitSeconds', part: 'scheduler', unit: 'seconds', kind: 'counter', sources: PROCESS },
  { name: 'pressure.cpu.someSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: GROUPS },
  { name: 'pressure.cpu.fullSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: CGROUP },
  { name: 'pressure.memory.someSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: GROUPS },
  { name: 'pressure.memory.fullSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: GROUPS },
  { name: 'pressure.io.someSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: GROUPS },
  { name: 'pressure.io.fullSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: GROUPS },
  { name: 'gpu.memoryBytes', part: 'gpu', unit: 'bytes', kind: 'gauge', sources: GPU },
  { name: 'gpu.utilizationPercent', part: 'gpu', unit: 'percent', kind: 'gauge', sources: GPU },
  { name: 'gpuDevice.utilizationPercent', part: 'gpuDevice', unit: 'percent', kind: 'gauge', sources: DEVICE },
  { name: 'gpuDevice.memoryUsedBytes', part: 'gpuDevice', unit: 'bytes', kind: 'gauge', sources: DEVICE },
  { name: 'gpuDevice.memoryTotalBytes', part: 'gpuDevice', unit: 'bytes', kind: 'gauge', sources: DEVICE },
  { name: 'gpuDevice.unattributedMemoryBytes', part: 'gpuDevice', unit: 'bytes', kind: 'gauge', sources: DEVICE },
  { name: 'gpuDevice.powerWatts', part: 'gpuDevice', unit: 'watts', kind: 'gauge', sources: DEVICE },
  { name: 'gpuDevice.powerLimitWatts', part: 'gpuDevice', unit: 'watts', kind: 'gauge', sources: DEVICE },
  { name: 'gpuDevice.energyJoules', part: 'gpuDevice', unit: 'joules', kind: 'counter', sources: DEVICE },
  { name: 'gpuDevice.temperatureCelsius', part: 'gpuDevice', unit: 'celsius', kind: 'gauge', sources: DEVICE },
  { name: 'gpuDevice.smClockHertz', part: 'gpuDevice', unit: 'hertz', kind: 'gauge', sources: DEVICE },
  { name: 'gpuDevice.memoryClockHertz', part: 'gpuDevice', unit: 'hertz', kind: 'gauge', sources: DEVICE },
] as const satisfies readonly Metric[];

export type Part = Metric['part'];
export type MetricName = (typeof METRICS)[number]['name'];

export function metricsOf(source: MetricSource, parts: readonly Part[]): Metric[] {
  return METRICS.filter((metric: Metric) => metric.sources.includes(source) && parts.includes(metric.part));
}
