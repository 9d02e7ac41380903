import { existsSync } from 'node:fs';
import { hasOwnProc } from '../../common/process-identity.js';
import type { ExitReport } from '../../launcher/protocol.js';
import { isGvisor } from '../../metrics/gvisor.js';
import type { Methods } from '../../metrics/method.js';
import { describeReason, type Reason } from '../../metrics/reasons.js';
import type { Usage } from '../../metrics/usage.js';
import type { PeakRssPlan } from '../plan.js';

/** The host's steal time is known only to the tick, on each side of the run. */
const STEAL_RESOLUTION_NANOS = 20e6;

/** Without a /proc of our own, that is the cause of whatever needs one. */
const unlessForeignProc = (reason: Reason) =>
  describeReason(hasOwnProc() ? reason : { kind: 'foreign-proc' });

let kernelCountsIo: boolean | undefined;

/**
 * rusage misses a child that nobody waited for, and the task clock does not. But the clock also runs while
 * a hypervisor steals the CPU, so it is believed only when it is ahead by more than that can explain.
 */
function cpuOf({ userNanos = 0, systemNanos = 0, taskClockNanos = 0, hostStealNanos = 0 }: ExitReport) {
  const waitedFor = userNanos + systemNanos;
  const missedSome = taskClockNanos - waitedFor > hostStealNanos + STEAL_RESOLUTION_NANOS;
  const total = missedSome ? taskClockNanos : waitedFor;
  const user = waitedFor > 0 ? Math.round(total * (userNanos / waitedFor)) : total;
  return {
    cpu: { userSeconds: user / 1e9, systemSeconds: (total - user) / 1e9 },
    method: missedSome ? 'task-clock' : 'rusage',
  } as const;
}

/** What the launcher added up as it reaped. `sampledPeakBytes` is absent if memory was not sampled. */
export function finalUsage(
  exit: ExitReport,
  peakMethod?: PeakRssPlan['method'],
  sampledPeakBytes?: number,
): Usage {
  const { readBytes, writeBytes, largestRssBytes } = exit;
  if (readBytes === undefined || writeBytes === undefined || largestRssBytes === undefined) {
    const reason = describeReason({ kind: exit.startedNanos ? 'launcher-died' : 'never-started' });
    return { unavailable: { cpu: reason, memory: reason, io: reason } };
  }
  const { cpu, method: cpuMethod } = cpuOf(exit);
  const method: Methods = { cpu: cpuMethod };
  const unavailable: Record<string, string> = {};
  const usage: Usage = { cpu, method, unavailable };

  kernelCountsIo ??= existsSync('/proc/self/io');
  if (isGvisor()) unavailable.io = describeReason({ kind: 'not-in-gvisor' });
  else if (kernelCountsIo) [usage.io, method.io] = [{ readBytes, writeBytes }, 'rusage'];
  else unavailable.io = unlessForeignProc({ kind: 'no-io-accounting' });

  if (!peakMethod || (peakMethod === 'sampled-rss' && sampledPeakBytes === undefined)) {
    unavailable['memory.peakRssBytes'] = unlessForeignProc({ kind: 'not-sampled' });
  } else {
    // No sample can miss the peak of the largest single process, which the kernel keeps.
    usage.memory = { peakRssBytes: Math.max(sampledPeakBytes ?? 0, largestRssBytes) };
    method.rss = peakMethod;
  }
  return usage;
}
