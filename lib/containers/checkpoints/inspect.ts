// The first half of recovery: find out what each runtime directory stands for, and change nothing.
import { stat } from 'node:fs/promises';
import { type Cgroup, directoriesOf } from '../../cgroup/cgroups.js';
import type { CgroupMembership } from '../../cgroup/membership.js';
import { absentIfMissing, codeOf, IsometerError, messageOf } from '../../common/errors.js';
import { currentBootId, startTicksOf } from '../../common/process-identity.js';
import type { Warn } from '../../isolators/isolator.js';
import type { Launcher } from '../../launcher/launcher.js';
import type { ExitReport } from '../../launcher/protocol.js';
import type { Termination } from '../termination.js';
import { CHECKPOINT_FILE, type Checkpoint } from './format.js';
import { reconnect } from './launchers.js';
import { damaged, readCheckpoint, readExit, readTermination } from './read.js';
import type { WorkDirectory } from './work-directory.js';

export interface Survivor {
  readonly kind: 'survivor';
  readonly checkpoint: Checkpoint;
  /** Without the cgroups that have been removed since. */
  readonly membership: CgroupMembership;
  readonly launcher?: Launcher;
  /** Absent if a stand-in has taken over since the checkpoint. */
  readonly launcherPid?: number;
  /** Set if it has ended. */
  readonly exit?: ExitReport;
  readonly termination?: Termination;
  readonly note?: string;
}

export type RecoveryFinding =
  | Survivor
  | { readonly kind: 'finished'; readonly termination: Termination }
  | { readonly kind: 'damaged'; readonly reason: string }
  | { readonly kind: 'orphan' };

async function exists(id: string, { path, hierarchy }: Cgroup): Promise<boolean> {
  try {
    return (await stat(`${path}/cgroup.procs`).catch(absentIfMissing)) !== undefined;
  } catch (cause) {
    throw new IsometerError(
      'RECOVERY_FAILED',
      `cannot check the cgroup ${path} in hierarchy ${hierarchy} for container "${id}": ${messageOf(cause)}`,
      { cause },
    );
  }
}

async function survivingMembership(
  { id, placement }: Checkpoint,
  warn: Warn | undefined,
): Promise<CgroupMembership> {
  const gone: Cgroup[] = [];
  for (const cgroup of directoriesOf(placement.cgroups)) {
    if (await exists(id, cgroup)) continue;
    gone.push(cgroup);
    warn?.(
      `container "${id}": its cgroup ${cgroup.path} in hierarchy ${cgroup.hierarchy} is gone; it runs on without`,
    );
  }
  const remains = (cgroup: Cgroup) => !gone.some(({ hierarchy }) => hierarchy === cgroup.hierarchy);
  return {
    cgroups: Object.fromEntries(Object.entries(placement.cgroups).filter(([, cgroup]) => remains(cgroup))),
    homes: placement.homes.filter(remains),
  };
}

/** Recovery kills and removes what a checkpoint names, so it must name only what is ours. */
function checkOwnership(work: WorkDirectory, id: string, checkpoint: Checkpoint): void {
  const path = `${work.runtimeOf(id)}/${CHECKPOINT_FILE}`;
  if (checkpoint.id !== id) throw damaged(path, `is for container "${checkpoint.id}"`);
  if (checkpoint.bootId !== currentBootId()) return;
  const { cgroups, homes } = checkpoint.placement;
  const ours = `/${work.cgroupName}/${id.split('.')[0]}/`;
  const foreign = [...directoriesOf(cgroups), ...homes].find(
    (cgroup) => !`${cgroup.path}/`.includes(ours) || cgroup.path.includes('/..'),
  );
  if (foreign)
    throw damaged(
      path,
      `names ${foreign.path}, which is not this work directory's. Is the directory a copy?`,
    );
}

/** A launcher is older than its workload, and a process that reuses its pid is younger. */
function originalLauncherPid({ launcherPid, startTicks }: Checkpoint): number | undefined {
  const launcherTicks = launcherPid && startTicksOf(launcherPid);
  return launcherTicks && launcherTicks <= startTicks ? launcherPid : undefined;
}

async function inspectCheckpointed(
  work: WorkDirectory,
  checkpoint: Checkpoint,
  warn: Warn,
): Promise<RecoveryFinding> {
  const { id, pid, startTicks, startedNanos } = checkpoint;
  const directory = work.runtimeOf(id);
  const warnIfDamaged = (error: unknown) => {
    if (codeOf(error) !== 'DAMAGED_CHECKPOINT') throw error;
    warn(`container "${id}": ${messageOf(error)}`);
    return undefined;
  };
  const termination = await readTermination(directory).catch(warnIfDamaged);
  const rebooted = checkpoint.bootId !== currentBootId();
  const launcherPid = rebooted ? undefined : originalLauncherPid(checkpoint);
  const launcher = rebooted ? undefined : await reconnect(directory, { pid: launcherPid });
  if (launcher === 'silent') {
    const which = launcherPid ? `, process ${launcherPid},` : '';
    const reason = `its launcher${which} does not answer. If it is stopped, send it SIGCONT, and recover again`;
    return { kind: 'damaged', reason };
  }
  try {
    // Only now: a launcher that does not answer has written all that it ever will.
    const recorded = launcher ? undefined : await readExit(directory).catch(warnIfDamaged);
    if (recorded?.startedNanos === 0) return { kind: 'orphan' };
    const membership = rebooted
      ? { cgroups: {}, homes: [] }
      : await survivingMembership(checkpoint, termination ? undefined : warn);
    const found = { kind: 'survivor', checkpoint, membership, launcher, termination } as const;
    if (launcher) return { ...found, launcherPid };
    if (recorded) return { ...found, exit: recorded };
    if (!rebooted && startTicksOf(pid) === startTicks) return found;
    const note = `its exit status is unknown: ${rebooted ? 'the host rebooted' : 'its launcher left no record'}`;
    return { ...found, exit: { startedNanos, leftovers: 0, survivors: 0 }, note };
  } catch (error) {
    launcher?.detach();
    throw error;
  }
}

export async function inspect(
  work: WorkDirectory,
  id: string,
  parent: RecoveryFinding | undefined,
  warn: Warn,
): Promise<RecoveryFinding> {
  if (parent?.kind === 'damaged') return { kind: 'damaged', reason: 'its parent cannot be recovered' };
  try {
    const checkpoint = await readCheckpoint(work.runtimeOf(id));
    if (!checkpoint) {
      const termination = parent?.kind === 'orphan' ? undefined : await readTermination(work.runtimeOf(id));
      return termination ? { kind: 'finished', termination } : { kind: 'orphan' };
    }
    checkOwnership(work, id, checkpoint);
    // A parent can have finished while a full disk kept its child's termination from being written.
    return parent?.kind === 'orphan' ? { kind: 'orphan' } : await inspectCheckpointed(work, checkpoint, warn);
  } catch (cause) {
    if (codeOf(cause) === 'DAMAGED_CHECKPOINT') return { kind: 'damaged', reason: messageOf(cause) };
    if (codeOf(cause) === 'RECOVERY_FAILED') throw cause;
    throw new IsometerError('RECOVERY_FAILED', `cannot recover container "${id}": ${messageOf(cause)}`, {
      cause,
    });
  }
}
