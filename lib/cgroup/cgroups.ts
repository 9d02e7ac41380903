import { posix } from 'node:path';

/**
 * What a cgroup is used for. These are v1's controllers, with `io` for blkio. On v2, `cpuacct`, `devices`,
 * `freezer` and `perf_event` need no controller. `unified` is the v2 cgroup itself.
 */
export type Controller =
  'unified' | 'cpu' | 'cpuacct' | 'cpuset' | 'devices' | 'freezer' | 'io' | 'memory' | 'perf_event' | 'pids';

export interface Cgroup {
  /** The absolute path of its directory. */
  readonly path: string;
  readonly version: 1 | 2;
  /** Where its hierarchy is mounted. */
  readonly hierarchy: string;
}

/** The cgroup that serves each controller for one group of processes. Several may be the same directory. */
export type Cgroups = Readonly<Partial<Record<Controller, Cgroup>>>;

export const V2_CONTROLLERS: readonly Controller[] = ['cpu', 'cpuset', 'io', 'memory', 'pids'];
const BUILT_INTO_V2: readonly Controller[] = ['unified', 'cpuacct', 'devices', 'freezer', 'perf_event'];
export const ALL_CONTROLLERS = [...BUILT_INTO_V2, ...V2_CONTROLLERS];

/** Each directory once. The one that is best for killing comes first. */
export function directoriesOf(cgroups: Cgroups): Cgroup[] {
  const ordered = [cgroups.unified, cgroups.freezer, ...Object.values(cgroups)];
  return [...new Map(ordered.flatMap((cgroup) => (cgroup ? [[cgroup.path, cgroup] as const] : []))).values()];
}

/** The cgroup, and each visible one above it. */
export function lineageOf(cgroup: Cgroup): Cgroup[] {
  if (cgroup.path.length <= cgroup.hierarchy.length) return [cgroup];
  return [cgroup, ...lineageOf({ ...cgroup, path: posix.dirname(cgroup.path) })];
}

/** The cgroups called `name` beneath `parents`: for the `wanted` controllers, and one through which to kill. */
export function cgroupsBeneath(parents: Cgroups, name: string, wanted: readonly Controller[]): Cgroups {
  const needed: readonly Controller[] = ['unified', 'freezer', ...wanted];
  const neededPaths = needed.map((controller) => parents[controller]?.path);
  const entries = ALL_CONTROLLERS.flatMap((controller) => {
    const parent = parents[controller];
    // Controllers that share a v1 hierarchy share the cgroup, whether or not they are wanted.
    const comes = parent?.version === 1 ? neededPaths.includes(parent.path) : needed.includes(controller);
    return parent && comes ? [[controller, { ...parent, path: `${parent.path}/${name}` }]] : [];
  });
  return Object.fromEntries(entries);
}
