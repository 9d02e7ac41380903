import { hasCapability } from '../common/capabilities.js';
import { codeOf, messageOf } from '../common/errors.js';
import { describeReason, type Reason } from '../metrics/reasons.js';
import { CounterFlag } from '../native/perf.js';
import { EventType, type PerfEvent } from './event.js';
import type { Sysfs } from './sysfs.js';
import { paranoidLevel, readText } from './sysfs.js';

/** True for a refusal that says the machine will never count the event. */
export const meansUnsupported = (reason: Reason) =>
  reason.kind === 'event-refused' && (reason.code === 'ENOENT' || reason.code === 'ENOTSUP');

function whyDenied(event: PerfEvent, onCgroup: boolean): Reason {
  const level = paranoidLevel();
  if (level === undefined) return { kind: 'perf-forbidden' };
  // The kernel asks for capabilities in the first user namespace, which maps every user to itself.
  const inUserNamespace = !/^0\s+0\s+4294967295$/.test(readText('/proc/self/uid_map') ?? '0 0 4294967295');
  const paranoid = { kind: 'paranoid', level, inUserNamespace } as const;
  if (!inUserNamespace && hasCapability('CAP_SYS_ADMIN')) return { kind: 'may-not-observe' };
  // CAP_PERFMON passes every level up to 2.
  if (!inUserNamespace && hasCapability('CAP_PERFMON'))
    return level > 2 ? { ...paranoid, scope: 'counting' } : { kind: 'may-not-observe' };
  // Where user mode will do, only a PMU that cannot tell modes apart is refused for the sake of kernel mode.
  const needsKernelMode =
    event.flags & CounterFlag.userModeWillDo
      ? event.encodings.some(({ type }) => type > EventType.raw)
      : !(event.flags & CounterFlag.excludeKernel);
  if (onCgroup && level > 0) return { ...paranoid, scope: 'counting a cgroup' };
  if (needsKernelMode && level > 1) return { ...paranoid, scope: 'counting in kernel mode' };
  return level > 2 ? { ...paranoid, scope: 'counting' } : { kind: 'may-not-observe' };
}

/** Finds what lies behind the errno with which the kernel refused an event. Other reasons stay as they are. */
export function diagnose(reason: Reason, event: PerfEvent, onCgroup: boolean, sysfs: Sysfs): Reason {
  if (reason.kind !== 'event-refused') return reason;
  const { code } = reason;
  if (code === 'EACCES') return whyDenied(event, onCgroup);
  if (code === 'EPERM') return { kind: 'perf-forbidden' };
  if (code === 'ENOSYS') return { kind: 'perf-missing' };
  if (!meansUnsupported(reason) && code !== 'EINVAL') return reason;
  const type = event.encodings[0]?.type;
  if (type === EventType.hardware || type === EventType.cache || type === EventType.raw) {
    if (sysfs.corePmus().length === 0) return { kind: 'no-hardware-counters' };
    return { kind: event.encodings.length > 1 ? 'not-on-every-core' : 'not-on-this-cpu' };
  }
  return onCgroup && code === 'ENOENT' ? { kind: 'no-perf-controller' } : reason;
}

/** For a failure of a whole set of counters. */
export const whyFailed = (error: unknown): Reason =>
  codeOf(error) === 'EMFILE'
    ? { kind: 'counting-failed', code: 'EMFILE' }
    : { kind: 'error', message: messageOf(error) };

export const describeFailure = (error: unknown) => describeReason(whyFailed(error));
