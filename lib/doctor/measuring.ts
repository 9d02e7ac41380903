import { directoriesOf } from '../cgroup/placement.js';
import { readCgroupUsage } from '../sampling/cgroup-usage.js';
import { cgroupGap } from './cgroup-gaps.js';
import { type Check, type Evidence, type Finding, type Gap, missing, ok, partial } from './check.js';

const NO_PEAK: Gap = { reason: 'this kernel keeps no peak for a cgroup', fix: 'use Linux 5.19 or later' };

async function measured(evidence: Evidence, part: 'cpu' | 'memory' | 'io'): Promise<Finding> {
  const { method, unavailable, warnings } = await evidence.plainRun();
  const source = method[part];
  if (!source) return missing(cgroupGap(unavailable[part] ?? `a run reported no ${part}`));
  if (source.startsWith('cgroup')) return ok(source);
  const obstacle = (await evidence.site()).obstacles[part === 'cpu' ? 'cpuacct' : part] ?? warnings[0];
  if (obstacle) return partial(cgroupGap(obstacle), source);
  // I/O comes from whichever source saw more.
  return part === 'memory' ? partial(NO_PEAK, source) : ok(source);
}

async function cgroups({ site, plainRun }: Evidence): Promise<Finding> {
  const { parents, obstacles } = await site();
  const places = directoriesOf(parents).map(({ path }) => path);
  if (places.length === 0) return missing(cgroupGap(obstacles.memory ?? ''));
  const [, refusal] = /^measured without cgroups: (.*)/m.exec((await plainRun()).warnings.join('\n')) ?? [];
  if (refusal) return missing({ reason: refusal, fix: 'name another cgroup with --cgroup-root' });
  return ok(
    `beneath ${places[0]}${places.length > 1 ? `, and in ${places.length - 1} more hierarchies` : ''}`,
  );
}

async function pressure({ site }: Evidence): Promise<Finding> {
  const { parents, obstacles } = await site();
  if (!parents.unified) return missing(cgroupGap(obstacles.unified ?? ''));
  const usage = await readCgroupUsage({ unified: parents.unified }, ['pressure']);
  if (usage.pressure) return ok(Object.keys(usage.pressure).join(', '));
  const { reason } = cgroupGap(Object.values(usage.unavailable ?? {})[0] ?? '');
  return missing({ reason, fix: 'boot with psi=1 on the command line of a kernel built with CONFIG_PSI' });
}

export const MEASURING: readonly Check[] = [
  { id: 'measure.cgroups', title: 'Cgroups', examine: cgroups },
  { id: 'measure.cpu', title: 'CPU time', examine: (evidence) => measured(evidence, 'cpu') },
  { id: 'measure.memory', title: 'Peak memory', examine: (evidence) => measured(evidence, 'memory') },
  { id: 'measure.io', title: 'Disk I/O', examine: (evidence) => measured(evidence, 'io') },
  { id: 'measure.pressure', title: 'Pressure stalls', examine: pressure },
];
