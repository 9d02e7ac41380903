import type { Cgroup, Cgroups } from '../cgroup/cgroups.js';
import type { Reason } from '../metrics/reasons.js';
import { type Metric, metricsOf, type Part } from '../metrics/table.js';
import type { CpuUsage, Usage } from '../metrics/usage.js';
import { type CgroupSources, cgroupBinding } from '../native/cgroup.js';
import { toUsage } from './to-usage.js';

const SOURCE_OF_PART = {
  cpu: 'cpuacct',
  memory: 'memory',
  io: 'io',
  pids: 'members',
  pressure: 'unified',
  faults: 'memory',
  scheduler: 'members',
  pss: 'members',
  spec: 'members',
  gpu: 'members',
  gpuDevice: 'members',
} as const;

const NO_CGROUP: Reason = { kind: 'no-cgroup' };

/** On v1 the split of CPU time is ours, and it takes the last one to keep both parts from falling. */
const lastCpuUsage = new WeakMap<Cgroup, CpuUsage>();

export function sourceOf({ name, part }: Metric): keyof CgroupSources {
  if (name.startsWith('spec.cpu') && name !== 'spec.cpuTickSeconds') return 'cpu';
  if (part === 'spec' && name.endsWith('Bytes')) return 'memory';
  const isThrottling = part === 'cpu' && name !== 'cpu.userSeconds' && name !== 'cpu.systemSeconds';
  return isThrottling ? 'cpu' : SOURCE_OF_PART[part];
}

export function cgroupSourcesOf(cgroups: Cgroups): CgroupSources {
  return { ...cgroups, members: cgroups.unified ?? cgroups.pids ?? Object.values(cgroups).find(Boolean) };
}

interface Plan {
  readonly metrics: readonly Metric[];
  readonly names: readonly string[];
  readonly sources: readonly (keyof CgroupSources)[];
}

const plans = new Map<string, Plan>();

function planFor(parts: readonly Part[], hasCpuController: boolean, only: RegExp | undefined): Plan {
  const key = `${parts} ${hasCpuController} ${only?.source}`;
  const known = plans.get(key);
  if (known) return known;
  // With no cpu controller there is no quota, so throttling is not missing: it does not apply.
  const metrics = metricsOf('cgroup', parts).filter(
    (metric) => (hasCpuController || sourceOf(metric) !== 'cpu') && (!only || only.test(metric.name)),
  );
  const sources = [...new Set(metrics.map(sourceOf))];
  const plan = { metrics, names: metrics.map(({ name }) => name), sources };
  plans.set(key, plan);
  return plan;
}

/** Reads `parts` once, descendant cgroups included. What cannot be read is absent, with its reason. */
export async function readCgroupUsage(
  cgroups: Cgroups,
  parts: readonly Part[],
  only?: RegExp,
): Promise<Usage> {
  const sources = cgroupSourcesOf(cgroups);
  const { metrics, names, sources: needed } = planFor(parts, cgroups.cpu !== undefined, only);
  const { cpuacct } = cgroups;
  const reading = await cgroupBinding().readCgroups(
    Object.fromEntries(needed.map((source) => [source, sources[source]])),
    names,
    cpuacct && lastCpuUsage.get(cpuacct),
  );

  const cgroupOf = (metric: Metric) => sources[sourceOf(metric)]?.path;
  const values = reading.values.map((value, at) =>
    typeof value === 'number' || cgroupOf(metrics[at] as Metric) ? value : NO_CGROUP,
  );
  const usage = toUsage(
    metrics,
    { values },
    {
      method: (part) => `cgroup-v${sources[SOURCE_OF_PART[part]]?.version ?? 2}`,
      cgroup: cgroupOf,
    },
  );
  if (usage.io) usage.io.devices = reading.devices;
  if (usage.cpu && cpuacct?.version === 1) lastCpuUsage.set(cpuacct, { ...usage.cpu });
  return usage;
}
