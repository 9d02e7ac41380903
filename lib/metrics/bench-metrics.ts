/** What a benchmark records of each run, besides perf events. `name` is what people type and read. */
export const BENCH_METRICS = [
  { key: 'wallSeconds', name: 'wall', title: 'wall time', unit: 'seconds' },
  { key: 'cpuSeconds', name: 'cpu', title: 'cpu time', unit: 'seconds' },
  { key: 'userSeconds', name: 'user', title: 'user time', unit: 'seconds' },
  { key: 'systemSeconds', name: 'system', title: 'system time', unit: 'seconds' },
  { key: 'peakBytes', name: 'memory', title: 'peak memory', unit: 'bytes' },
  { key: 'peakRssBytes', name: 'rss', title: 'peak resident', unit: 'bytes' },
  { key: 'readBytes', name: 'read', title: 'disk read', unit: 'bytes' },
  { key: 'writeBytes', name: 'write', title: 'disk written', unit: 'bytes' },
  { key: 'gpuEnergyJoules', name: 'gpu-energy', title: 'gpu energy', unit: 'joules' },
] as const;

export const BENCH_KEYS = BENCH_METRICS.map(({ key }) => key);
export type MetricKey = (typeof BENCH_KEYS)[number] | `perf.${string}`;

export function metricTitle(key: MetricKey): string {
  return BENCH_METRICS.find((metric) => metric.key === key)?.title ?? key.slice('perf.'.length);
}

export function metricEntries<Value>(byMetric: Partial<Record<MetricKey, Value>>): [MetricKey, Value][] {
  return Object.entries(byMetric) as [MetricKey, Value][];
}
