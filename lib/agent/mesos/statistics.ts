import { cpus, totalmem } from 'node:os';
import type { ContainerUsage } from '../../containers/containerizer.js';

/** These are fractional milliseconds. Any other count is fractional only because it was scaled. */
const CLOCKS = /^(cpu|task)_clock\b/;

let hostCpus: number | undefined;

/** The machine's, whatever this process may run on. Asking is slow, and gives none if no descriptor is free. */
export function countHostCpus(): number | undefined {
  hostCpus ??= cpus().length || undefined;
  return hostCpus;
}

function toPerfStatistics({ perf = {}, perfWindow }: ContainerUsage): object | undefined {
  if (!perfWindow) return undefined;
  const counts = Object.entries(perf).map(([name, { value, unit }]) => [
    name,
    unit === 'count' && !CLOCKS.test(name) ? Math.round(value) : value,
  ]);
  return {
    timestamp: perfWindow.timestamp / 1000,
    duration: perfWindow.durationSeconds,
    ...Object.fromEntries(counts),
  };
}

/** Mesos's ResourceStatistics. What was not measured is undefined, which JSON leaves out. */
export function toResourceStatistics(usage: ContainerUsage, capsCpuRequests: boolean): object {
  const { cpu, memory = {}, gpu, requests, limits } = usage;
  const { currentBytes, swapBytes } = memory;
  return {
    timestamp: usage.timestamp / 1000,
    processes: usage.processes,
    threads: usage.threads,
    cpus_user_time_secs: cpu?.userSeconds,
    cpus_system_time_secs: cpu?.systemSeconds,
    cpus_nr_periods: cpu?.periods,
    cpus_nr_throttled: cpu?.throttledPeriods,
    cpus_throttled_time_secs: cpu?.throttledSeconds,
    cpus_soft_limit: requests.cpus,
    cpus_limit:
      limits.cpus === null ? countHostCpus() : (limits.cpus ?? (capsCpuRequests ? requests.cpus : undefined)),
    mem_soft_limit_bytes: requests.memoryBytes,
    mem_limit_bytes: limits.memoryBytes === null ? totalmem() : (limits.memoryBytes ?? requests.memoryBytes),
    mem_total_bytes: currentBytes,
    mem_total_memsw_bytes:
      currentBytes === undefined || swapBytes === undefined ? undefined : currentBytes + swapBytes,
    mem_rss_bytes: memory.anonBytes ?? memory.rssBytes,
    mem_anon_bytes: memory.anonBytes,
    mem_cache_bytes: memory.fileBytes,
    mem_file_bytes: memory.fileBytes,
    mem_mapped_file_bytes: memory.mappedFileBytes,
    mem_swap_bytes: swapBytes,
    mem_kmem_usage_bytes: memory.kernelBytes,
    gpu_memory_bytes: gpu?.memoryBytes,
    gpu_utilization_percent: gpu?.utilizationPercent,
    perf: toPerfStatistics(usage),
  };
}
