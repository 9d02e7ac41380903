export interface Metric {
  /** Its path in a `Usage`. */
  readonly name: string;
  /** What a caller asks for to get it. */
  readonly part: 'cpu' | 'memory' | 'io' | 'pids' | 'pressure';
  readonly unit: 'seconds' | 'bytes' | 'count';
  /** A counter only grows. A gauge is a level at one moment. */
  readonly kind: 'counter' | 'gauge';
  /** The readers that give it. */
  readonly sources: readonly ('cgroup' | 'process')[];
}

const CGROUP = ['cgroup'] as const;
const PROCESS = ['process'] as const;
const BOTH = ['cgroup', 'process'] as const;

/** Every metric that is read from the kernel's files. docs/metrics.md says what each means. */
// biome-ignore format: one row to a line
export const METRICS = [
  { name: 'cpu.userSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: BOTH },
  { name: 'cpu.systemSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: BOTH },
  { name: 'cpu.periods', part: 'cpu', unit: 'count', kind: 'counter', sources: CGROUP },
  { name: 'cpu.throttledPeriods', part: 'cpu', unit: 'count', kind: 'counter', sources: CGROUP },
  { name: 'cpu.throttledSeconds', part: 'cpu', unit: 'seconds', kind: 'counter', sources: CGROUP },
  { name: 'memory.currentBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP },
  { name: 'memory.peakBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP },
  { name: 'memory.rssBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: PROCESS },
  { name: 'memory.anonBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP },
  { name: 'memory.fileBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP },
  { name: 'memory.mappedFileBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP },
  { name: 'memory.kernelBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP },
  { name: 'memory.swapBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP },
  { name: 'memory.workingSetBytes', part: 'memory', unit: 'bytes', kind: 'gauge', sources: CGROUP },
  { name: 'memory.oomKills', part: 'memory', unit: 'count', kind: 'counter', sources: CGROUP },
  { name: 'io.readBytes', part: 'io', unit: 'bytes', kind: 'counter', sources: BOTH },
  { name: 'io.writeBytes', part: 'io', unit: 'bytes', kind: 'counter', sources: BOTH },
  { name: 'processes', part: 'pids', unit: 'count', kind: 'gauge', sources: BOTH },
  { name: 'threads', part: 'pids', unit: 'count', kind: 'gauge', sources: BOTH },
  { name: 'pressure.cpu.someSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: CGROUP },
  { name: 'pressure.cpu.fullSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: CGROUP },
  { name: 'pressure.memory.someSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: CGROUP },
  { name: 'pressure.memory.fullSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: CGROUP },
  { name: 'pressure.io.someSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: CGROUP },
  { name: 'pressure.io.fullSeconds', part: 'pressure', unit: 'seconds', kind: 'counter', sources: CGROUP },
] as const satisfies readonly Metric[];

export type Part = Metric['part'];

export function metricsOf(source: Metric['sources'][number], parts: readonly Part[]): Metric[] {
  return METRICS.filter((metric: Metric) => metric.sources.includes(source) && parts.includes(metric.part));
}
