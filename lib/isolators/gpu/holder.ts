// Names a container in a way that any process on the machine can check.
import { statfsSync, statSync } from 'node:fs';
import { type Cgroups, directoriesOf } from '../../cgroup/cgroups.js';
import { childCgroupNames } from '../../cgroup/owned-names.js';
import { readOrEmpty } from '../../common/kernel-text.js';
import { currentBootId, startTicksOf } from '../../common/process-identity.js';

export interface GpuHolder {
  readonly bootId: string;
  /** With its inode, because the next container of the same id has the same path. */
  readonly cgroup?: string;
  readonly inode?: number;
  /** The first process. */
  readonly pid?: number;
  readonly startTicks?: number;
}

const CGROUP_FILE_SYSTEMS = [0x27e0eb, 0x63677270];

function inodeOfCgroup(path: string | undefined): number | undefined {
  try {
    return path && CGROUP_FILE_SYSTEMS.includes(statfsSync(path).type) ? statSync(path).ino : undefined;
  } catch {
    return undefined;
  }
}

export function holderOf(cgroups: Cgroups, pid?: number): GpuHolder {
  const cgroup = directoriesOf(cgroups)[0]?.path;
  return {
    bootId: currentBootId(),
    cgroup,
    inode: inodeOfCgroup(cgroup),
    pid,
    startTicks: pid && startTicksOf(pid),
  };
}

/** Nothing unless `text` names a holder from this boot. */
export function parseHolder(text: string): GpuHolder | undefined {
  try {
    const { bootId, cgroup, inode, pid, startTicks } = JSON.parse(text);
    const numbers = [inode, pid, startTicks].every((each) => each === undefined || Number.isInteger(each));
    return bootId === currentBootId() && numbers ? { bootId, cgroup, inode, pid, startTicks } : undefined;
  } catch {
    return undefined;
  }
}

export function isSameHolder(a: GpuHolder, b: GpuHolder | undefined): boolean {
  if (a.inode && a.inode === b?.inode && a.cgroup === b.cgroup) return true;
  return Boolean(a.startTicks) && a.startTicks === b?.startTicks && a.pid === b?.pid;
}

function hasProcesses(cgroup: string): boolean {
  return (
    readOrEmpty(`${cgroup}/cgroup.procs`) !== '' ||
    childCgroupNames(cgroup).some((name) => hasProcesses(`${cgroup}/${name}`))
  );
}

const isZombie = (pid: number) => /^State:\s+[ZX]/m.test(readOrEmpty(`/proc/${pid}/status`));

export function isRunning({ cgroup, inode, pid, startTicks }: GpuHolder): boolean {
  if (cgroup && inode && inodeOfCgroup(cgroup) === inode && hasProcesses(cgroup)) return true;
  return Boolean(pid && startTicks && startTicksOf(pid) === startTicks && !isZombie(pid));
}
