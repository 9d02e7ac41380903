import { invalidArgument } from '../../common/errors.js';
import { formatWallTime } from '../../export/quantity.js';
import { parseDuration } from '../../metrics/units.js';
import type { MetricChoice } from '../../sampling/columns.js';
import type { MonitorOptions } from '../../sampling/monitor-options.js';
import type { TargetSpec } from '../../sampling/target.js';

export interface RecordFlags {
  pid?: string[];
  descendants: boolean;
  cgroup?: string[];
  under?: string[];
  gpu?: string[];
  host?: boolean;
  all?: boolean;
  interval: string;
  metrics?: string[];
  events?: string[];
  duration?: string;
  output?: string;
  force?: boolean;
  keep?: string;
  quiet?: boolean;
}

const itemsOf = (lists: readonly string[] = []) => lists.flatMap((list) => list.split(','));

function parsePid(text: string): number {
  if (/^\s*\d+\s*$/.test(text)) return Number(text);
  throw invalidArgument(`--pid: "${text}" is not a process id.`);
}

export function targetsOf({
  pid,
  descendants,
  cgroup = [],
  under = [],
  gpu,
  host,
  all,
}: RecordFlags): TargetSpec[] {
  const targets = [
    ...itemsOf(pid).map((text) => ({ pid: parsePid(text), descendants })),
    ...cgroup.map((path) => ({ cgroup: path })),
    ...itemsOf(gpu).map((text) => ({ gpu: /^\d+$/.test(text) ? Number(text) : text })),
    ...(host || all ? [{ host: true } as const] : []),
    ...(all ? ['/'] : under).map((path) => ({ cgroupsUnder: path })),
  ];
  if (targets.length > 0) return targets;
  throw invalidArgument(
    'say what to record: --pid, --cgroup, --under, --host or --all. To record a command, use isometer run --record FILE.',
  );
}

export function monitorOptionsOf({
  interval,
  gpu,
  metrics = [gpu ? 'cpu,memory,io,gpu,gpuDevice' : 'cpu,memory,io'],
  events,
}: RecordFlags): MonitorOptions {
  return { interval, metrics: itemsOf(metrics) as MetricChoice[], events };
}

/** Infinity if the flag was not given. */
export function secondsOf(text: string | undefined, flag: string): number {
  const seconds = text === undefined ? Infinity : parseDuration(text, flag) / 1000;
  if (seconds > 0) return seconds;
  throw invalidArgument(`${flag} must be longer than 0.`);
}

export function defaultFileName(): string {
  const [date, time] = formatWallTime(new Date().toISOString(), 0).replace(/[-:]/g, '').split(/[ .]/);
  return `isometer-${date}-${time}.arrows`;
}
