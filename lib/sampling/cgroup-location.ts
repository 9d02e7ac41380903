import { existsSync, realpathSync, statSync } from 'node:fs';
import { posix } from 'node:path';
import type { Cgroups } from '../cgroup/cgroups.js';
import { cgroupAt, currentLayout, directoryOf, type Hierarchy, isWithin } from '../cgroup/layout.js';
import { IsometerError, invalidArgument } from '../common/errors.js';

/** A cgroup path, such as `/system.slice`, and the hierarchies that have it. The one to prefer is first. */
export interface CgroupLocation {
  readonly path: string;
  readonly hierarchies: readonly Hierarchy[];
}

const V1_NAMES = {
  cpu: 'cpu',
  cpuacct: 'cpuacct',
  memory: 'memory',
  io: 'blkio',
  pids: 'pids',
  perf_event: 'perf_event',
} as const;

function isDirectory(path: string | undefined): boolean {
  try {
    return path !== undefined && statSync(path).isDirectory();
  } catch {
    return false;
  }
}

/** From a directory, or from a path as /proc/PID/cgroup shows it. Throws NO_SUCH_CGROUP. */
export function locateCgroup(given: string, layout = currentLayout()): CgroupLocation {
  if (typeof given !== 'string' || given === '' || given.includes('\0')) {
    throw invalidArgument(`"${given}" is not a cgroup. Give a directory or a path, as in /system.slice.`);
  }
  const directory = existsSync(given) ? realpathSync(given) : undefined;
  const [named] = layout
    .filter(({ mount }) => directory && isWithin(directory, mount))
    .sort((left, right) => right.mount.length - left.mount.length);
  const path =
    named && directory
      ? posix.resolve(named.root, posix.relative(named.mount, directory))
      : posix.resolve('/', given);
  const rank = (hierarchy: Hierarchy) => (hierarchy === named ? 3 : hierarchy.version);
  const hierarchies = layout
    .filter((hierarchy) => isDirectory(directoryOf(hierarchy, path)))
    .sort((left, right) => rank(right) - rank(left));
  if (hierarchies.length > 0) return { path, hierarchies };
  const mounts = layout.map(({ mount }) => mount).join(', ');
  throw new IsometerError(
    'NO_SUCH_CGROUP',
    mounts
      ? `there is no cgroup "${given}" in ${mounts}. /proc/PID/cgroup shows the path of a process's cgroup.`
      : `there is no cgroup "${given}": no cgroup file system is mounted. Watch a pid instead.`,
  );
}

/** The directories to read. A controller that is bound to v1 is not to be had from v2, but CPU time is. */
export function cgroupsAt({ path, hierarchies }: CgroupLocation, layout = currentLayout()): Cgroups {
  const at = (hierarchy: Hierarchy | undefined) => {
    const directory = hierarchy && directoryOf(hierarchy, path);
    return hierarchy && directory ? cgroupAt(hierarchy, directory) : undefined;
  };
  const serving = Object.entries(V1_NAMES).map(([controller, v1Name]) => {
    const isOnV2 =
      controller === 'cpuacct' || !layout.some(({ controllers }) => controllers.includes(v1Name));
    return [
      controller,
      at(hierarchies.find((one) => (one.version === 2 ? isOnV2 : one.controllers.includes(v1Name)))),
    ];
  });
  // Any hierarchy will do for listing members.
  const cgroups: Cgroups = {
    ...Object.fromEntries(serving),
    unified: at(hierarchies.find(({ version }) => version === 2)),
  };
  return { ...cgroups, pids: cgroups.pids ?? at(hierarchies[0]) };
}
