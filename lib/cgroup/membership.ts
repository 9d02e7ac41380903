// Which cgroups a container is in, and the launcher's commands that make and join them.
import type { CgroupCommand, Command } from '../launcher/protocol.js';
import { type Cgroup, type Cgroups, directoriesOf, lineageOf, V2_CONTROLLERS } from './cgroups.js';
import { baseOf } from './owned-names.js';
import { hasSystemd, systemdMayReset } from './systemd-unit.js';

export interface CgroupMembership {
  /** A container's own cgroups, where its limits and statistics are. */
  readonly cgroups: Cgroups;
  /** The cgroup that its processes are in, in each hierarchy: its own, a leaf of its own, or an ancestor container's. */
  readonly homes: readonly Cgroup[];
}

export const LEAF = 'leaf';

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

/** Enables the v2 controllers of `cgroups` for their children too. */
export function commandsToEnableControllers(cgroups: Cgroups): CgroupCommand[] {
  const change = v2ControllersOf(cgroups).map((name) => `+${name}`);
  if (!cgroups.unified || change.length === 0) return [];
  return [['write', `${cgroups.unified.path}/cgroup.subtree_control`, change.join(' ')]];
}

/**
 * A v2 cgroup that holds processes cannot enable controllers for its children. So a container in which others may be
 * nested keeps its processes in a leaf.
 */
export function membershipOf(
  cgroups: Cgroups,
  inherited: readonly Cgroup[],
  mayNest: boolean,
): CgroupMembership {
  const needsLeaf = mayNest && v2ControllersOf(cgroups).length > 0;
  const own = directoriesOf(cgroups).map((cgroup) =>
    needsLeaf && cgroup.version === 2 ? { ...cgroup, path: `${cgroup.path}/${LEAF}` } : cgroup,
  );
  const others = inherited.filter(({ hierarchy }) => !own.some((home) => home.hierarchy === hierarchy));
  return { cgroups, homes: [...own, ...others] };
}

/** On v1, systemd removes the empty cgroups of a hierarchy that it turns off, a containerizer's among them. */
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

/** Makes a container's cgroups, and names those that its first process is to join. */
export function commandsToJoin({ cgroups, homes }: CgroupMembership): Command[] {
  const leaf = homes.find(({ path }) => path === `${cgroups.unified?.path}/${LEAF}`);
  return [
    ...directoriesOf(cgroups).flatMap(commandsToEnsureAncestors),
    ...commandsToMake(cgroups),
    ...(leaf ? [['ensure', leaf.path] satisfies Command] : []),
    ...homes.map(({ version, path }): Command => [version === 2 ? 'join-v2' : 'join-v1', path]),
  ];
}

/** Has a launcher take over cgroups that exist, so that it empties and removes them when it ends. */
export function commandsToAdopt(cgroups: Cgroups): CgroupCommand[] {
  return directoriesOf(cgroups).map(({ path }) => ['adopt', path]);
}
