import { posix } from 'node:path';
import { readOrEmpty } from '../common/kernel-text.js';
import { parseCpuList } from '../resources/cpu-list.js';
import { currentLayout, directoryOf, type Hierarchy } from './layout.js';

/** The tightest that a cgroup or any visible ancestor sets. Infinity is no limit. */
export interface EffectiveLimits {
  readonly memoryBytes: number;
  /** The least of the quotas and of the CPUs in the cpuset. */
  readonly cpus: number;
}

const NONE = Number.POSITIVE_INFINITY;
/** cgroup v1 writes "no limit" as a number near 2^63. */
const UNLIMITED_BYTES = 2 ** 62;

function ownLimits(path: string, layout: readonly Hierarchy[]): EffectiveLimits {
  const read = (controller: string, v2File: string, ...v1Files: string[]) => {
    const v1 = layout.find(({ controllers }) => controllers.includes(controller));
    const hierarchy = v1 ?? layout.find(({ version }) => version === 2);
    const directory = hierarchy && directoryOf(hierarchy, path);
    return directory
      ? (v1 ? v1Files : [v2File]).map((file) => readOrEmpty(`${directory}/${file}`).trim()).join(' ')
      : '';
  };
  const bytes = Number.parseInt(read('memory', 'memory.max', 'memory.limit_in_bytes'), 10);
  const [quota = 0, period = 0] = read('cpu', 'cpu.max', 'cpu.cfs_quota_us', 'cpu.cfs_period_us')
    .split(' ')
    .map(Number);
  const cpuset = read('cpuset', 'cpuset.cpus.effective', 'cpuset.effective_cpus');
  return {
    memoryBytes: bytes < UNLIMITED_BYTES ? bytes : NONE,
    cpus: Math.min(
      quota > 0 && period > 0 ? quota / period : NONE,
      cpuset ? parseCpuList(cpuset).length : NONE,
    ),
  };
}

/** Gives a function of a cgroup's path. It reads each cgroup once, so make a new one to see changes. */
export function limitReader(layout = currentLayout()): (path: string) => EffectiveLimits {
  const known = new Map<string, EffectiveLimits>();
  return function limitsOf(path): EffectiveLimits {
    let limits = known.get(path);
    if (limits) return limits;
    const own = ownLimits(path, layout);
    const above = path === '/' ? own : limitsOf(posix.dirname(path));
    limits = {
      memoryBytes: Math.min(own.memoryBytes, above.memoryBytes),
      cpus: Math.min(own.cpus, above.cpus),
    };
    known.set(path, limits);
    return limits;
  };
}
