import { posix } from 'node:path';
import type { CgroupCommand, Command } from '../launcher/protocol.js';
import type { Cgroup, Cgroups, Controller } from './cgroups.js';
import { baseOf } from './owned-names.js';
import { ALL_CONTROLLERS, V2_CONTROLLERS } from './site.js';
import { hasSystemd, systemdMayReset } from './systemd-unit.js';

export interface Placement {
  /** A container's own cgroups, where its limits and statistics are. */
  readonly cgroups: Cgroups;
  /** Where its processes live, in each hierarchy. These may be an ancestor's. */
  readonly homes: readonly Cgroup[];
}

export const LEAF = 'leaf';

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

/** The cgroups called `name` beneath `parents`: for the `wanted` controllers, and one to kill through. */
export function cgroupsBeneath(parents: Cgroups, name: string, wanted: readonly Controller[]): Cgroups {
  const needed: readonly Controller[] = ['unified', 'freezer', ...wanted];
  const neededPaths = needed.map((controller) => parents[controller]?.path);
  const entries = ALL_CONTROLLERS.flatMap((controller) => {
    const parent = parents[controller];
    // Controllers that share a v1 hierarchy come together, wanted or not.
    const comes = parent?.version === 1 ? neededPaths.includes(parent.path) : needed.includes(controller);
    return parent && comes ? [[controller, { ...parent, path: `${parent.path}/${name}` }]] : [];
  });
  return Object.fromEntries(entries);
}

/** With `ensure`, the launcher accepts cgroups that exist, and never removes them. */
export function commandsToMake(cgroups: Cgroups, verb: 'create' | 'ensure' = 'create'): CgroupCommand[] {
  const commands = directoriesOf(cgroups).map(({ path }): CgroupCommand => [verb, path]);
  // A new v1 cpuset has no CPUs and no memory nodes, so nothing could join it.
  if (cgroups.cpuset?.version === 1) {
    const { path } = cgroups.cpuset;
    for (const file of ['cpuset.cpus', 'cpuset.mems'])
      commands.push(['copy', `${path}/../${file}`, `${path}/${file}`]);
  }
  return commands;
}

const v2ControllersOf = (cgroups: Cgroups) => V2_CONTROLLERS.filter((name) => cgroups[name]?.version === 2);

/** Lets the children of `cgroups` have the same v2 controllers. */
export function commandsToHandDown(cgroups: Cgroups): CgroupCommand[] {
  const change = v2ControllersOf(cgroups).map((name) => `+${name}`);
  if (!cgroups.unified || change.length === 0) return [];
  return [['write', `${cgroups.unified.path}/cgroup.subtree_control`, change.join(' ')]];
}

/** A v2 cgroup that may later hand controllers down to nested containers keeps its processes in a leaf. */
export function place(cgroups: Cgroups, inherited: readonly Cgroup[], mayNest: boolean): Placement {
  const needsLeaf = mayNest && v2ControllersOf(cgroups).length > 0;
  const own = directoriesOf(cgroups).map((cgroup) =>
    needsLeaf && cgroup.version === 2 ? { ...cgroup, path: `${cgroup.path}/${LEAF}` } : cgroup,
  );
  const others = inherited.filter(({ hierarchy }) => !own.some((home) => home.hierarchy === hierarchy));
  return { cgroups, homes: [...own, ...others] };
}

/** On v1, systemd removes the empty cgroups of a hierarchy that it turns off, an enclosure among them. */
function commandsToEnsureAncestors(cgroup: Cgroup): Command[] {
  if (cgroup.version === 2 || !hasSystemd()) return [];
  // A root that the user made may have had limits, so only systemd's own cgroups are made again with ours.
  const base = baseOf(cgroup.path);
  const top = systemdMayReset(base) ? cgroup.hierarchy : base;
  const ancestors = lineageOf(cgroup)
    .slice(1)
    .filter(({ path }) => path.length > top.length);
  return ancestors.reverse().map(({ path }) => ['ensure', path]);
}

export function commandsToSettle({ cgroups, homes }: Placement): Command[] {
  const leaf = homes.find(({ path }) => path === `${cgroups.unified?.path}/${LEAF}`);
  return [
    ...directoriesOf(cgroups).flatMap(commandsToEnsureAncestors),
    ...commandsToMake(cgroups),
    ...(leaf ? [['ensure', leaf.path] satisfies Command] : []),
    ...homes.map(({ version, path }): Command => [version === 2 ? 'join-v2' : 'join-v1', path]),
  ];
}

export function commandsToAdopt(cgroups: Cgroups): CgroupCommand[] {
  return directoriesOf(cgroups).map(({ path }) => ['adopt', path]);
}
