// What a work directory stores. docs/recovery.md describes it, and every version has a fixture in the tests.
import type { Placement } from '../../cgroup/placement.js';
import { currentBootId } from '../../common/process-identity.js';
import type { GpuGrant } from '../../isolators/gpu/holding.js';
import type { Allotment } from '../../resources/limits.js';
import type { Container } from '../container.js';
import type { User } from '../user.js';

export const FORMAT_VERSION = 1;
export const CHECKPOINT_FILE = 'container.json';
export const TERMINATION_FILE = 'termination.json';
export const CPU_FLOOR_FILE = 'cpu.json';
/** The launcher writes this one. */
export const EXIT_FILE = 'exit.json';
/** A named pipe. Like the launcher's socket it cannot be copied, so it has the suffix by which a backup skips that. */
export const STDERR_PIPE = 'stderr.sock';

/** The environment is left out: it may hold secrets, and a running container does not need it again. */
export interface Checkpoint {
  readonly id: string;
  readonly command: readonly string[];
  readonly bootId: string;
  readonly pid: number;
  readonly startTicks: number;
  /** On the monotonic clock, from just before the command started. */
  readonly startedNanos: number;
  readonly launcherPid?: number;
  readonly isolators: readonly string[];
  readonly placement: Placement;
  readonly allotment: Allotment;
  readonly pending?: Allotment;
  readonly events?: readonly string[];
  readonly user?: User;
  readonly rootfs?: string;
  readonly gpus?: GpuGrant;
}

export function toCheckpoint(container: Container, pending: Allotment | undefined): Checkpoint {
  const { id, setup, supervisor, allotment, user } = container;
  const { pid, startTicks, startedNanos } = supervisor.progress;
  return {
    id,
    command: setup.command,
    bootId: currentBootId(),
    pid,
    startTicks,
    startedNanos: startedNanos || Number(process.hrtime.bigint()),
    launcherPid: supervisor.launcherPid,
    isolators: container.isolators.names,
    placement: setup.placement,
    allotment,
    pending,
    events: setup.info.events,
    user,
    rootfs: setup.info.rootfs,
    gpus: setup.parent ? undefined : container.info.gpus?.grant,
  };
}
