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
