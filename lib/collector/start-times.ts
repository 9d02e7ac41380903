// Each is in milliseconds since the epoch.
import { statSync } from 'node:fs';
import { readOrEmpty } from '../common/kernel-text.js';
import { startTicksOf } from '../common/process-identity.js';

/** The unit of /proc's times, whatever the kernel's own tick. */
const MS_PER_TICK = 10;

export function bootTime(): number | undefined {
  return Number(/^btime (\d+)$/m.exec(readOrEmpty('/proc/stat'))?.[1]) * 1000 || undefined;
}

export function processStartTime(pid: number | undefined): number | undefined {
  const ticks = pid && startTicksOf(pid);
  // btime would be up to a second out.
  const uptimeMs = Number.parseFloat(readOrEmpty('/proc/uptime')) * 1000;
  return ticks && uptimeMs ? Date.now() - uptimeMs + ticks * MS_PER_TICK : undefined;
}

/** The kernel dates a cgroup's files when they are first looked up, which whoever makes a cgroup does at once. */
export function cgroupStartTime(directory: string): number | undefined {
  try {
    return Math.min(statSync(directory).mtimeMs, statSync(`${directory}/cgroup.procs`).mtimeMs);
  } catch {
    return undefined;
  }
}
