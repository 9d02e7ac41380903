import { invalidArgument } from '../../common/errors.js';
import { formatWallTime } from '../../export/quantity.js';
import { METRICS, type Metric, type MetricSource } from '../../metrics/table.js';
import { parseDuration } from '../../metrics/units.js';
import type { TriggerFlags } from '../../recording/trigger/settings.js';
import type { MetricChoice } from '../../sampling/columns.js';
import type { MonitorOptions } from '../../sampling/monitor-options.js';
import type { ProfileFlags } from '../../sampling/stacks/options.js';
import type { TargetSpec } from '../../sampling/target.js';

export interface RecordFlags extends ProfileFlags, TriggerFlags {
  pid?: string[];
  descendants: boolean;
  threads?: boolean;
  processes?: boolean;
  arguments: boolean;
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

/** The flags whose targets each source can read. */
const FLAGS_OF_SOURCE: Partial<Record<MetricSource, readonly (keyof RecordFlags)[]>> = {
  host: ['host', 'all'],
  cgroup: ['cgroup', 'under', 'all'],
  process: ['pid'],
  network: ['host', 'all', 'pid', 'cgroup', 'under'],
};

/** Refuses a group of children, or of the machine's own figures, that none of the targets can have. */
function checkHasTarget(group: string, option: string, flags: RecordFlags): void {
  const sources = METRICS.flatMap(({ part, sources, keyed }: Metric) =>
    part === group && (group === 'load' || group === 'network')
      ? sources
      : Object.entries(keyed ?? {}).flatMap(([family, sources]) => (family === group ? sources : [])),
  );
  checkHasSource(sources, group, option, flags);
}

/** Refuses a trigger on a figure that only the host or a cgroup has, if the targets are neither. */
export function checkCanFire(name: string, flags: RecordFlags): void {
  const { sources = [] }: Partial<Metric> = METRICS.find((metric) => metric.name === name) ?? {};
  if (!sources.includes('process')) checkHasSource(sources, name, '--trigger', flags);
}

function checkHasSource(
  sources: readonly MetricSource[],
  name: string,
  option: string,
  flags: RecordFlags,
): void {
  const wanted = [...new Set(sources.flatMap((source) => FLAGS_OF_SOURCE[source] ?? []))];
  if (wanted.length === 0 || wanted.some((flag) => flags[flag])) return;
  const choices = wanted
    .map((flag) => `--${flag}`)
    .join(', ')
    .replace(/, (?=[^,]*$)/, ' or ');
  throw invalidArgument(`${option}: none of these targets can have ${name}. It needs ${choices}.`);
}

export function monitorOptionsOf(flags: RecordFlags, triggerMetrics: readonly string[] = []): MonitorOptions {
  const { interval, pid, gpu, threads, events } = flags;
  const defaults = [
    'cpu',
    'memory',
    'io',
    ...(pid ? ['pids', 'faults'] : []),
    ...(gpu ? ['gpu', 'gpuDevice'] : []),
  ];
  const metrics = flags.metrics ? itemsOf(flags.metrics) : defaults;
  for (const group of metrics) checkHasTarget(group, '--metrics', flags);
  if (threads) checkHasTarget('perThread', '--threads', flags);
  return {
    interval,
    metrics: [...metrics, ...triggerMetrics, ...(threads ? ['perThread'] : [])] as MetricChoice[],
    events,
    bpf: 'auto',
  };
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
