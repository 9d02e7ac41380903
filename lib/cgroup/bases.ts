import { accessSync, constants, existsSync } from 'node:fs';
import { posix } from 'node:path';
import { codeOf, IsometerError } from '../common/errors.js';
import { readOrEmpty } from '../common/kernel-text.js';
import { directoryOf, type Hierarchy, isWithin } from './layout.js';
import { describeObstacle, type Obstacle } from './obstacles.js';

/** The directory of one hierarchy beneath which our cgroups go. */
export interface Base {
  readonly hierarchy: Hierarchy;
  readonly path: string;
  /** Why they cannot. */
  readonly obstacle?: Obstacle;
}

export const SELF_LEAF_PREFIX = 'isometer.self.';
/** Where this process sits after it has vacated its own cgroup. */
export const SELF_LEAF = `${SELF_LEAF_PREFIX}${process.pid}`;

function obstacleAt(path: string, { version }: Hierarchy): Obstacle | undefined {
  try {
    accessSync(path, constants.W_OK);
    if (version === 2) accessSync(`${path}/cgroup.procs`, constants.W_OK);
  } catch (error) {
    return codeOf(error) === 'EROFS' ? { kind: 'read-only', path } : { kind: 'forbidden', path, version };
  }
  // The machine's root cgroup has no type.
  const typeFile = `${path}/cgroup.type`;
  const type = version === 2 && existsSync(typeFile) && readOrEmpty(typeFile).trim();
  return type && type !== 'domain' ? { kind: 'threaded', path, type } : undefined;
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
    const obstacle = named.find(Boolean)?.obstacle;
    const why = obstacle ? describeObstacle(obstacle) : 'there is no such cgroup. Create it with mkdir first';
    throw new IsometerError('CGROUP_FAILED', `cgroup root ${root}: ${why}.`);
  }
  return layout.map((hierarchy, index) => named[index] ?? ownBase(hierarchy));
}
