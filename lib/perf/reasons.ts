import { constants } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { codeOf, messageOf } from '../common/errors.js';
import { CounterFlag } from '../native/perf.js';
import { EventType, type PerfEvent } from './event.js';
import { paranoidLevel } from './permissions.js';
import type { Sysfs } from './sysfs.js';

export const NO_HARDWARE_COUNTERS = 'this machine exposes no hardware counters';
export const TRACEFS_UNMOUNTED = 'tracefs is not mounted';
export const TRACEFS_UNREADABLE = 'this user may not read tracefs';
export const FORBIDDEN = 'perf_event_open is forbidden here, as by a seccomp filter';
export const NO_SYSTEM_CALL = 'perf_event_open is missing from this kernel, or hidden by a seccomp filter';
export const TOO_FEW_DESCRIPTORS =
  'too few file descriptors are left for its counters: raise the limit (ulimit -n) or count fewer events';
export const NEVER_COUNTED =
  'it never got a hardware counter: count fewer events, use smaller groups, or run for longer';

const { EACCES, EPERM, ENOSYS, ENOENT, EOPNOTSUPP, EINVAL } = constants.errno;

/** True for an error that says the machine will never count the event. */
export const meansUnsupported = (errno: number) => errno === ENOENT || errno === EOPNOTSUPP;

function whyDenied(event: PerfEvent, onCgroup: boolean): string {
  const level = paranoidLevel();
  if (level === undefined) return FORBIDDEN;
  const needs = (what: string, most: number) =>
    `${what} needs CAP_PERFMON or kernel.perf_event_paranoid at ${most} or less, and it is ${level}`;
  // Where user mode will do, only a PMU that cannot tell modes apart is refused for the sake of kernel mode.
  const needsKernelMode =
    event.flags & CounterFlag.userModeWillDo
      ? event.encodings.some(({ type }) => type > EventType.raw)
      : !(event.flags & CounterFlag.excludeKernel);
  if (onCgroup && level > 0) return needs('counting a cgroup', 0);
  if (needsKernelMode && level > 1) return needs('counting in kernel mode', 1);
  if (level > 2) return needs('counting', 2);
  return 'this user may not observe the process, or a security module forbids it';
}

export function whyNotOpened(errno: number, event: PerfEvent, onCgroup: boolean, sysfs: Sysfs): string {
  if (errno === EACCES) return whyDenied(event, onCgroup);
  if (errno === EPERM) return FORBIDDEN;
  if (errno === ENOSYS) return NO_SYSTEM_CALL;
  const refusal = `the kernel refused it (${getSystemErrorName(-errno)})`;
  if (!meansUnsupported(errno) && errno !== EINVAL) return refusal;
  const type = event.encodings[0]?.type;
  if (type === EventType.hardware || type === EventType.cache || type === EventType.raw) {
    if (sysfs.corePmus().length === 0) return NO_HARDWARE_COUNTERS;
    if (event.encodings.length > 1)
      return 'not every core type of this CPU counts it: name one, as in cpu_core/EVENT/';
    return 'this CPU does not count it';
  }
  return onCgroup && errno === ENOENT ? 'the cgroup has no perf_event controller' : refusal;
}

/** For a failure of a whole set of counters. */
export function whyFailed(error: unknown): string {
  return codeOf(error) === 'EMFILE' ? TOO_FEW_DESCRIPTORS : messageOf(error);
}
