import type { Cgroup, Cgroups } from '../cgroup/cgroups.js';
import { type Metric, metricsOf, type Part } from '../metrics/table.js';
import type { CpuUsage, Usage } from '../metrics/usage.js';
import { cgroupBinding } from '../native/cgroup.js';
import type { CgroupSources } from '../native/source.js';
import { cgroupSourcesOf, controllerOf, planColumns } from './plan.js';
import { toUsage } from './to-usage.js';

/** On v1 the split of CPU time is ours, and it takes the last one to keep both parts from falling. */
const lastCpuUsage = new WeakMap<Cgroup, CpuUsage>();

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
    (metric) => (hasCpuController || controllerOf(metric) !== 'cpu') && (!only || only.test(metric.name)),
  );
  const sources = [...new Set(metrics.map(controllerOf))];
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

  const columns = planColumns({ kind: 'cgroup', name: '', cgroups }, metrics);
  const usage = toUsage(
    columns,
    reading.values.map((value, at) => columns[at]?.absence ?? value),
  );
  if (usage.io) usage.io.devices = reading.devices;
  if (usage.cpu && cpuacct?.version === 1) lastCpuUsage.set(cpuacct, { ...usage.cpu });
  return usage;
}
