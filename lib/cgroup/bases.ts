import { accessSync, constants, existsSync } from 'node:fs';
import { posix } from 'node:path';
import { codeOf, IsometerError } from '../common/errors.js';
import { directoryOf, type Hierarchy, isWithin } from './layout.js';

/** The directory of one hierarchy beneath which our cgroups go. */
export interface Base {
  readonly hierarchy: Hierarchy;
  readonly path: string;
  /** Why they cannot, with the fix. */
  readonly obstacle?: string;
}

export const SELF_LEAF_PREFIX = 'isometer.self.';
/** Where this process sits after it has vacated its own cgroup. */
export const SELF_LEAF = `${SELF_LEAF_PREFIX}${process.pid}`;

export const DELEGATION_FIX =
  'run it in a cgroup of its own (systemd-run --user --scope -p Delegate=yes COMMAND), or name an empty, writable one with --cgroup-root or cgroupRoot';

function obstacleAt(path: string, { version }: Hierarchy): string | undefined {
  try {
    accessSync(path, constants.W_OK);
    if (version === 2) accessSync(`${path}/cgroup.procs`, constants.W_OK);
    return undefined;
  } catch (error) {
    if (codeOf(error) === 'EROFS')
      return `${path} is mounted read-only: give the container a writable cgroup mount`;
    const fix =
      version === 2
        ? DELEGATION_FIX
        : 'run as root, or name a writable cgroup with --cgroup-root or cgroupRoot';
    return `this user may not create cgroups in ${path}: ${fix}`;
  }
}

/** A root is a directory beneath a cgroup mount, or a cgroup path such as `/jobs`. */
function cgroupPathOf(root: string, layout: readonly Hierarchy[]): string {
  const path = posix.resolve('/', root);
  const holder = layout.filter(({ mount }) => isWithin(path, mount)).at(0);
  return holder ? posix.resolve(holder.root, posix.relative(holder.mount, path)) : path;
}

function ownBase(hierarchy: Hierarchy): Base {
  const { own } = hierarchy;
  const path = posix.basename(own) === SELF_LEAF ? posix.dirname(own) : own;
  return { hierarchy, path, obstacle: obstacleAt(path, hierarchy) };
}

/** Beneath `root` in each hierarchy that has it, and beneath our own cgroup in the others. */
export function findBases(layout: readonly Hierarchy[], root: string | undefined): Base[] {
  if (root === undefined) return layout.map(ownBase);
  const cgroupPath = cgroupPathOf(root, layout);
  const named = layout.map((hierarchy) => {
    const path = directoryOf(hierarchy, cgroupPath);
    return path && existsSync(`${path}/cgroup.procs`)
      ? { hierarchy, path, obstacle: obstacleAt(path, hierarchy) }
      : undefined;
  });
  if (!named.some((base) => base && !base.obstacle)) {
    const obstacle = named.find(Boolean)?.obstacle ?? 'there is no such cgroup. Create it with mkdir first';
    throw new IsometerError('CGROUP_FAILED', `cgroup root ${root}: ${obstacle}.`);
  }
  return layout.map((hierarchy, index) => named[index] ?? ownBase(hierarchy));
}
