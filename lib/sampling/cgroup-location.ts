import { existsSync, realpathSync, statSync } from 'node:fs';
import { posix } from 'node:path';
import type { Cgroups } from '../cgroup/cgroups.js';
import { cgroupAt, currentLayout, directoryOf, type Hierarchy, isWithin } from '../cgroup/layout.js';
import { IsometerError, invalidArgument } from '../common/errors.js';
import { readOrEmpty } from '../common/kernel-text.js';
import { cgroupBinding } from '../native/cgroup.js';

/** A cgroup path, such as `/system.slice`, and the hierarchies that have it. The one to prefer is first. */
export interface CgroupLocation {
  readonly path: string;
  readonly hierarchies: readonly Hierarchy[];
  /** Its path in those of `hierarchies` where that is another. See `compareMembers`. */
  readonly otherPaths?: ReadonlyMap<Hierarchy, string>;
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

export const directoryIn = (hierarchy: Hierarchy, { path, otherPaths }: CgroupLocation) =>
  directoryOf(hierarchy, otherPaths?.get(hierarchy) ?? path);

/** The pids in a cgroup and beneath it. Those of another pid namespace, which v2 shows as 0, are left out. */
export function listMembers(directory: string): number[] {
  const beneath =
    cgroupBinding()
      .listCgroupsNow(directory)
      .match(/(?<=^\d+ ).*/gm) ?? [];
  return ['', ...beneath].flatMap((path) =>
    readOrEmpty(`${directory}${path}/cgroup.procs`).split('\n').map(Number).filter(Boolean),
  );
}

/**
 * On v1, a program makes its cgroups beneath its own in each hierarchy, and those need not have one path. So
 * cgroups of different hierarchies are taken for one if they have the same last name and hold the same processes.
 * This compares the processes. Each cgroup is listed twice, so that a process that starts or ends meanwhile is ignored.
 */
export function compareMembers(left: string, right: string): 'same' | 'different' | 'empty' {
  const list = (directory: string) => new Set(listMembers(directory));
  const [left1, right1] = [list(left), list(right)];
  if (left1.size + right1.size === 0) return 'empty';
  const [left2, right2] = [list(left), list(right)];
  const inLeft = [...left1].filter((pid) => left2.has(pid));
  const inRight = [...right1].filter((pid) => right2.has(pid));
  if (inLeft.some((pid) => !right1.has(pid)) || inRight.some((pid) => !left2.has(pid))) return 'different';
  return inLeft.length > 0 ? 'same' : 'empty';
}

const ownPathIn = ({ root, mount, own }: Hierarchy) => posix.resolve(root, posix.relative(mount, own));

/** A process's cgroup in one hierarchy, and each above it. `membership` is the text of /proc/PID/cgroup. */
function lineageIn({ controllers }: Hierarchy, membership: string): string[] {
  const line = membership.split('\n').find((each) => each.split(':')[1] === controllers.join());
  const names = line?.slice(line.indexOf('/')).split('/') ?? [];
  return names.map((_, up) => names.slice(0, names.length - up).join('/'));
}

/** Looks for the cgroup in the hierarchies that lack its path: where a member is, and beneath our own cgroup. */
function findOtherPaths({ path, hierarchies }: CgroupLocation, layout: readonly Hierarchy[]) {
  const otherPaths = new Map<Hierarchy, string>();
  const first = hierarchies[0] as Hierarchy;
  const missing = layout.filter((hierarchy) => !hierarchies.includes(hierarchy));
  if (missing.length === 0) return otherPaths;
  const directory = directoryOf(first, path) as string;
  const [member] = listMembers(directory);
  const membership = member ? readOrEmpty(`/proc/${member}/cgroup`) : '';
  const fromOwn = posix.relative(ownPathIn(first), path);
  for (const hierarchy of missing) {
    const found = [...lineageIn(hierarchy, membership), posix.join(ownPathIn(hierarchy), fromOwn)].find(
      (other) =>
        other !== path &&
        posix.basename(other) === posix.basename(path) &&
        isDirectory(directoryOf(hierarchy, other)) &&
        !hierarchies.some((each) => isDirectory(directoryOf(each, other))) &&
        compareMembers(directory, directoryOf(hierarchy, other) as string) !== 'different',
    );
    if (found) otherPaths.set(hierarchy, found);
  }
  return otherPaths;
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
  const byRank = (left: Hierarchy, right: Hierarchy) => rank(right) - rank(left);
  const hierarchies = layout.filter((hierarchy) => isDirectory(directoryOf(hierarchy, path))).sort(byRank);
  if (hierarchies.length > 0) {
    const otherPaths = findOtherPaths({ path, hierarchies }, layout);
    return { path, hierarchies: [...hierarchies, ...otherPaths.keys()].sort(byRank), otherPaths };
  }
  const mounts = layout.map(({ mount }) => mount).join(', ');
  throw new IsometerError(
    'NO_SUCH_CGROUP',
    mounts
      ? `there is no cgroup "${given}" in ${mounts}. /proc/PID/cgroup shows the path of a process's cgroup.`
      : `there is no cgroup "${given}": no cgroup file system is mounted. Watch a pid instead.`,
  );
}

/** The directories to read. A controller that is bound to v1 is not to be had from v2, but CPU time is. */
export function cgroupsAt(location: CgroupLocation, layout = currentLayout()): Cgroups {
  const { hierarchies } = location;
  const at = (hierarchy: Hierarchy | undefined) => {
    const directory = hierarchy && directoryIn(hierarchy, location);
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
