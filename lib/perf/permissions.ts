import { hasCapability } from '../common/capabilities.js';
import { readText } from './sysfs.js';

export function paranoidLevel(): number | undefined {
  const text = readText('/proc/sys/kernel/perf_event_paranoid');
  return text === undefined ? undefined : Number(text);
}

/** False if counting a cgroup is sure to be refused. Only opening a counter proves the opposite. */
export function mayCountCgroups(): boolean {
  const level = paranoidLevel();
  return level !== undefined && (level <= 0 || hasCapability('CAP_SYS_ADMIN', 'CAP_PERFMON'));
}
