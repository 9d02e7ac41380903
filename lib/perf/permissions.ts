import { readText } from './sysfs.js';

const CAP_SYS_ADMIN = 1n << 21n;
const CAP_PERFMON = 1n << 38n;

export function paranoidLevel(): number | undefined {
  const text = readText('/proc/sys/kernel/perf_event_paranoid');
  return text === undefined ? undefined : Number(text);
}

function hasPerfCapability(): boolean {
  const [, effective = '0'] = /^CapEff:\s*(\w+)/m.exec(readText('/proc/self/status') ?? '') ?? [];
  return (BigInt(`0x${effective}`) & (CAP_SYS_ADMIN | CAP_PERFMON)) !== 0n;
}

/** False if counting a cgroup is sure to be refused. Only opening a counter proves the opposite. */
export function mayCountCgroups(): boolean {
  const level = paranoidLevel();
  return level !== undefined && (level <= 0 || hasPerfCapability());
}
