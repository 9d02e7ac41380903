import { readFileSync } from 'node:fs';
import { readOrEmpty } from './kernel-text.js';

/** The unit of /proc's times, whatever the kernel's own tick. */
const NS_PER_TICK = 1e7;
const TICKS_PER_SECOND = 100;
/** A start before a time namespace's own boot time wraps round to more than this. */
const LARGEST_TICKS = 2 ** 63 / NS_PER_TICK;

let isProcOurs = false;

/**
 * Whether /proc/PID is the process that we know as PID. It is not where no /proc is mounted, or where it is
 * that of another pid namespace, as after `unshare -pf`.
 */
export function hasOwnProc(): boolean {
  if (isProcOurs) return true;
  // NSpid has our pid in each namespace, from that of /proc inwards. Some sandboxes give only Pid.
  const status = readOrEmpty('/proc/self/status');
  const [, pids] = /^NSpid:\s*(.*)/m.exec(status) ?? /^Pid:\s*(.*)/m.exec(status) ?? [];
  isProcOurs = pids?.trim() === `${process.pid}`;
  return isProcOurs;
}

/**
 * When a process started, in clock ticks since boot as our time namespace counts them. With its pid, this
 * identifies it. Nothing if it has gone, or if /proc does not show it.
 */
export function startTicksOf(pid: number | 'self'): number | undefined {
  const stat = pid === 'self' || hasOwnProc() ? readOrEmpty(`/proc/${pid}/stat`) : '';
  return stat ? Number(stat.slice(stat.lastIndexOf(')')).split(' ')[20]) : undefined;
}

/** The same by the host's clock, to compare with what a process in any time namespace saw. Nothing unless it is exact. */
export function hostStartTicksOf(pid: number | 'self'): number | undefined {
  const ticks = startTicksOf(pid);
  const offsets = readOrEmpty('/proc/self/timens_offsets');
  const [, seconds = 0, nanos = 0] = /^(?:boottime|7) +(-?\d+) +(\d+)/m.exec(offsets)?.map(Number) ?? [];
  if (ticks === undefined || ticks > LARGEST_TICKS || nanos % NS_PER_TICK !== 0) return undefined;
  return ticks - seconds * TICKS_PER_SECOND - nanos / NS_PER_TICK;
}

let bootId: string | undefined;

export function currentBootId(): string {
  bootId ??= readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  return bootId;
}
