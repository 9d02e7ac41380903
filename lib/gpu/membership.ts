import { posix } from 'node:path';
import type { Cgroups } from '../cgroup/cgroups.js';
import { currentLayout, isWithin } from '../cgroup/layout.js';
import type { ProcessOrigin } from '../native/nvml.js';

/** Whether a process on a GPU is part of a workload. */
export type Membership = (origin: ProcessOrigin) => boolean;

export const isProcess =
  (pid: number): Membership =>
  ({ lineage }) =>
    lineage[0] === pid;

/** If the root leads a session, its orphans count too, as they do for CPU time. */
export const isInTree =
  (pid: number): Membership =>
  ({ lineage, session }) =>
    lineage.includes(pid) || session === pid;

/** Descendant cgroups count. Nothing if there is no cgroup to go by. */
export function isInCgroups(cgroups: Cgroups | undefined, layout = currentLayout()): Membership | undefined {
  const cgroup = cgroups?.unified ?? cgroups?.pids ?? Object.values(cgroups ?? {}).find(Boolean);
  const hierarchy = layout.find(({ mount }) => mount === cgroup?.hierarchy);
  if (!cgroup || !hierarchy) return undefined;
  const path = posix.resolve(hierarchy.root, posix.relative(hierarchy.mount, cgroup.path));
  const label = `:${hierarchy.controllers.join(',')}:`;
  const matches = (line: string) => {
    const start = line.indexOf(':');
    return line.startsWith(label, start) && isWithin(line.slice(start + label.length), path);
  };
  return (origin) => origin.cgroups.includes(path) && origin.cgroups.split('\n').some(matches);
}
