// gVisor is a kernel in user space. For what it does not count, its /proc and rusage give zeros or invented numbers.
import { release, version } from 'node:os';
import type { Metric, MetricSource } from './table.js';

let answer: boolean | undefined;

/** Every release gives the same made-up build date, and recent ones also name themselves. */
export function isGvisor(): boolean {
  answer ??= version() === '#1 SMP Sun Jan 10 15:06:54 PST 2016' || release().endsWith('-gvisor');
  return answer;
}

/** The parts and metrics that gVisor does not count, for each source. */
const UNCOUNTED: Partial<Record<MetricSource, readonly string[]>> = {
  process: ['io', 'faults', 'scheduler', 'pss'],
  // The working set needs the inactive page cache, which gVisor gives as half of all the cache.
  host: ['cpu', 'io', 'faults', 'load', 'pressure', 'threads', 'memory.workingSetBytes', 'memory.oomKills'],
  network: ['network.receiveErrors', 'network.sendErrors', 'network.receiveDrops', 'network.sendDrops'],
};

/** Whether the kernel is gVisor, and has no true figure for this metric from this source. */
export const gvisorLacks = (source: MetricSource, { name, part }: Metric) =>
  isGvisor() && (UNCOUNTED[source] ?? []).some((entry) => entry === part || entry === name);
