import { readFileSync } from 'node:fs';
import { readOrEmpty } from './kernel-text.js';

/** When a process started, in clock ticks since boot. With its pid, this identifies it. */
export function startTicksOf(pid: number | 'self'): number | undefined {
  const stat = readOrEmpty(`/proc/${pid}/stat`);
  return stat ? Number(stat.slice(stat.lastIndexOf(')')).split(' ')[20]) : undefined;
}

let bootId: string | undefined;

export function currentBootId(): string {
  bootId ??= readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  return bootId;
}
