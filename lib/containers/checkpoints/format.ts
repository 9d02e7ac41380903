// What a work directory stores. docs/recovery.md describes it, and every version has a fixture in the tests.
import type { CgroupMembership } from '../../cgroup/membership.js';
import type { GpuGrant } from '../../isolators/gpu/holding.js';
import type { Allotment } from '../../resources/limits.js';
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
  readonly placement: CgroupMembership;
  readonly allotment: Allotment;
  readonly pending?: Allotment;
  readonly events?: readonly string[];
  readonly user?: User;
  readonly rootfs?: string;
  readonly gpus?: GpuGrant;
}
