// Which processes `--processes` and `--profile` follow, for the targets that were given.
import { isWithin } from '../../cgroup/layout.js';
import { invalidArgument } from '../../common/errors.js';
import { readOrEmpty } from '../../common/kernel-text.js';
import { type CgroupLocation, locateCgroup } from '../../sampling/cgroup-location.js';
import type { TargetSpec } from '../../sampling/target.js';

/** No tree or cgroup lies within another, so no process is followed twice. */
export type FollowedScope = { host: true } | { pids: number[] } | { cgroups: CgroupLocation[] };

const VERBS = { '--processes': 'lists', '--profile': 'samples' };

const parentOf = (pid: number) =>
  Number(/^PPid:\s*(\d+)/m.exec(readOrEmpty(`/proc/${pid}/status`))?.[1] ?? 0);

function outermostTrees(pids: ReadonlySet<number>): number[] {
  const isWithinAnother = (pid: number) => {
    let ancestor = parentOf(pid);
    while (ancestor > 0 && !pids.has(ancestor)) ancestor = parentOf(ancestor);
    return ancestor > 0;
  };
  return [...pids].filter((pid) => !isWithinAnother(pid));
}

function outermostCgroups(given: readonly string[]): CgroupLocation[] {
  const locations = new Map(
    given.map((path) => locateCgroup(path)).map((location) => [location.path, location]),
  );
  const paths = [...locations.keys()];
  return [...locations.values()].filter(
    ({ path }) => !paths.some((other) => other !== path && isWithin(path, other)),
  );
}

export function scopeOf(targets: readonly TargetSpec[], flag: keyof typeof VERBS): FollowedScope {
  if (targets.some((target) => 'host' in target)) return { host: true };
  const pids = new Set(targets.flatMap((target) => ('pid' in target ? target.pid : [])));
  const cgroups = outermostCgroups(
    targets.flatMap((target) =>
      'cgroup' in target ? target.cgroup : 'cgroupsUnder' in target ? target.cgroupsUnder : [],
    ),
  );
  if (pids.size > 0 && cgroups.length > 0)
    throw invalidArgument(
      `${flag} follows either trees or cgroups. Record them apart, or add --host for every process.`,
    );
  if (targets.some((target) => 'pid' in target && target.descendants === false))
    throw invalidArgument(
      `${flag} ${VERBS[flag]} the descendants of --pid, which --no-descendants leaves out. Give only one of the two.`,
    );
  if (pids.size > 0) return { pids: outermostTrees(pids) };
  if (cgroups.length > 0) return { cgroups };
  throw invalidArgument(`${flag} needs --pid, --cgroup, --under, --host or --all.`);
}
