import { existsSync } from 'node:fs';
import { IsometerError } from '../common/errors.js';
import { type Base, findBases } from './bases.js';
import { ALL_CONTROLLERS, type Cgroup, type Cgroups, type Controller, V2_CONTROLLERS } from './cgroups.js';
import { enableControllers, readWords } from './delegation.js';
import { cgroupAt, currentLayout, type Hierarchy } from './layout.js';
import { describeObstacle, type Obstacle, type Obstacles } from './obstacles.js';
import { sweepAbandoned } from './owned-names.js';

/** The cgroups beneath which new ones can be made. */
export interface ParentCgroups {
  /** The parent of new cgroups, for each controller that is usable. */
  readonly parents: Cgroups;
  /** Why each of the others is not. */
  readonly obstacles: Obstacles;
  /** Our own v1 freezer cgroup. A process that was frozen elsewhere dies once moved here. */
  readonly thawTarget?: string;
}

/** Whether to use cgroups, and where to make them. */
export interface SiteOptions {
  /** `false` measures without cgroups. */
  cgroup?: boolean;
  /** Create cgroups beneath this one, which must exist, and not beneath our own. Default: ISOMETER_CGROUP_ROOT. */
  cgroupRoot?: string;
}

function ownFreezer(layout: readonly Hierarchy[]): string | undefined {
  return layout.find(({ controllers }) => controllers.includes('freezer'))?.own;
}

function blockedBy(obstacle: Obstacle): ParentCgroups {
  const obstacles = Object.fromEntries(ALL_CONTROLLERS.map((name) => [name, obstacle]));
  return { parents: {}, obstacles, thawTarget: ownFreezer(currentLayout()) };
}

/** Stands in for the parents that were found, once a launcher has failed with `error` to use them. */
export const withoutCgroups = (error: string): ParentCgroups => blockedBy({ kind: 'not-entered', error });

const v1NameOf = (controller: Controller) => (controller === 'io' ? 'blkio' : controller);

function baseFor(controller: Controller, bases: readonly Base[]): Base | undefined {
  const v2 = bases.find(({ hierarchy }) => hierarchy.version === 2);
  const v1 = bases.find(({ hierarchy }) => hierarchy.controllers.includes(v1NameOf(controller)));
  // On hybrid, one v2 cgroup gives CPU time and freezing with no v1 cgroups to make.
  const v2Serves = (controller === 'cpuacct' || controller === 'freezer') && v2 && !v2.obstacle;
  return v2Serves ? v2 : (v1 ?? v2);
}

async function v2Obstacles({ path }: Base, wanted: readonly Controller[]): Promise<Obstacles> {
  const offered = readWords(`${path}/cgroup.controllers`);
  const refused = await enableControllers(
    path,
    wanted.filter((name) => offered.includes(name)),
  );
  const obstacleTo = (controller: Controller): Obstacle | undefined =>
    offered.includes(controller) ? refused[controller] : { kind: 'not-offered', path, controller };
  return Object.fromEntries(wanted.map((name) => [name, obstacleTo(name)]));
}

async function survey(layout: readonly Hierarchy[], root: string | undefined, wanted: readonly Controller[]) {
  const bases = findBases(layout, root);
  const v2 = bases.find(({ hierarchy, obstacle }) => hierarchy.version === 2 && !obstacle);
  const needsEnabling = (name: Controller) => V2_CONTROLLERS.includes(name) && baseFor(name, bases) === v2;
  await sweepAbandoned(bases.flatMap(({ path, obstacle }) => (obstacle ? [] : [path])));
  const refused = v2 ? await v2Obstacles(v2, wanted.filter(needsEnabling)) : {};

  const parents: Partial<Record<Controller, Cgroup>> = {};
  const obstacles: Partial<Record<Controller, Obstacle>> = {};
  for (const name of ALL_CONTROLLERS) {
    const base = baseFor(name, bases);
    const obstacle: Obstacle | undefined = base
      ? (base.obstacle ?? refused[name])
      : { kind: 'not-mounted', controller: name };
    if (!base || obstacle) obstacles[name] = obstacle;
    else if (!needsEnabling(name) || wanted.includes(name))
      parents[name] = cgroupAt(base.hierarchy, base.path);
  }
  return {
    parents,
    obstacles,
    thawTarget: ownFreezer(layout),
  };
}

export function namedRoot({ cgroupRoot }: SiteOptions): string | undefined {
  return cgroupRoot ?? (process.env.ISOMETER_CGROUP_ROOT || undefined);
}

/** False once the v2 parent has been removed and made again, or another program has disabled a controller there. */
function isStillEnabled({ parents }: ParentCgroups): boolean {
  const needed = V2_CONTROLLERS.filter((name) => parents[name]?.version === 2);
  if (needed.length === 0) return true;
  const enabled = readWords(`${parents.unified?.path}/cgroup.subtree_control`);
  return needed.every((name) => enabled.includes(name));
}

const surveys = new WeakMap<readonly Hierarchy[], Map<string, Promise<ParentCgroups>>>();

/**
 * Finds where cgroups go, enables the `wanted` v2 controllers there, and removes what dead owners left.
 * The answer is kept until this process moves, a controller is disabled, or `fresh` is asked for.
 */
export async function openParentCgroups(
  options: SiteOptions,
  wanted: readonly Controller[],
  fresh = false,
): Promise<ParentCgroups> {
  if (options.cgroup === false) return blockedBy({ kind: 'turned-off' });
  const root = namedRoot(options);
  const layout = currentLayout();
  if (layout.length === 0 && !existsSync('/proc/self')) {
    if (root === undefined) return blockedBy({ kind: 'no-proc' });
    throw new IsometerError(
      'CGROUP_FAILED',
      `cgroup root ${root}: ${describeObstacle({ kind: 'no-proc' })}.`,
    );
  }
  const known = surveys.get(layout) ?? new Map<string, Promise<ParentCgroups>>();
  surveys.set(layout, known);
  const key = `${process.geteuid?.()}:${wanted}:${root}`;
  const kept = fresh ? undefined : known.get(key);
  if (kept && isStillEnabled(await kept)) return kept;
  const found = survey(layout, root, wanted);
  known.set(key, found);
  found.catch(() => known.delete(key));
  return found;
}
