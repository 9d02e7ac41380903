import { invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import type { FamilyName, Metric } from '../metrics/table.js';
import { type Duration, parseDuration, parseSize, type Size } from '../metrics/units.js';
import { machineCatalog } from '../perf/catalog.js';
import type { EventSet } from '../perf/event-set.js';
import { chooseMetrics, groupOf, type MetricChoice } from './columns.js';

export interface MonitorOptions {
  /** From 1 ms up. 1 s by default. */
  interval?: Duration;
  /** `['cpu', 'memory']` by default. */
  metrics?: readonly MetricChoice[];
  /** Perf events, as `perf stat -e` takes them. */
  events?: string | readonly string[];
  /** Gives metrics, or `events`, a thread and an interval of their own. PSS always has them: 1 s at the fastest by default. */
  intervals?: { readonly [Choice in MetricChoice | 'events']?: Duration };
  /** How long rows gather before they are handed over. 100 ms by default. */
  batchInterval?: Duration;
  /** A read that takes longer is discarded. By default the interval, but from 1 s to 10 s. */
  deadline?: Duration;
  /** Room for rows that have not been consumed, and as much again for targets that have ended. 16 MiB by default. */
  buffer?: Size;
  /**
   * Finds by BPF which processes of a tree have run, and reads only those. `'auto'` waits until a tree is so large
   * that it pays. Without the privilege, trees are polled as by default.
   */
  bpf?: boolean | 'auto';
  /** Go on after the last target has ended, because more will be added. */
  stayOpen?: boolean;
  /** Closes the monitor. */
  signal?: AbortSignal;
}

/** Columns that are read together, by one thread. */
export interface SchedulePlan {
  readonly metrics: readonly Metric[];
  readonly families: readonly FamilyName[];
  readonly events: EventSet | undefined;
  readonly intervalMs: number;
  readonly batchIntervalMs: number;
  readonly deadlineMs: number;
  readonly bufferBytes: number;
  /** BPF is tried for a tree once it has this many processes. */
  readonly bpfFromProcesses: number | undefined;
}

const OPTION_NAMES = [
  'interval',
  'metrics',
  'events',
  'intervals',
  'batchInterval',
  'deadline',
  'buffer',
  'bpf',
  'stayOpen',
  'signal',
];
const LONGEST_MS = 30 * 86_400_000;
const LARGEST_BUFFER_BYTES = 2 ** 30;
/** Below this, reading every process's clock costs little more than the wake-up does. */
const BPF_PAYS_FROM_PROCESSES = 64;
const FASTEST_DEFAULT_PSS_MS = 1000;
/** The driver has nothing new to say any sooner. */
const FASTEST_DEFAULT_GPU_MS = 200;

export function parseInterval(value: Duration, option: string): number {
  const milliseconds = parseDuration(value, option);
  if (milliseconds >= 1 && milliseconds <= LONGEST_MS) return milliseconds;
  throw invalidArgument(`${option}: "${value}" is out of range. Give from 1ms to 30 days.`);
}

function parseBuffer(value: Size): number {
  const bytes = parseSize(value, 'buffer');
  if (bytes > LARGEST_BUFFER_BYTES)
    throw invalidArgument(`buffer: "${value}" is too large. The most is 1GiB.`);
  return bytes;
}

function parseOwnIntervals(given: unknown, chosen: readonly string[]): Map<string, number> {
  checkOptionNames(given, [...new Set(chosen)], 'the metrics being read, which are the keys of intervals');
  const entries = Object.entries(given as Record<string, Duration | undefined>);
  return new Map(
    entries.flatMap(([name, value]) =>
      value === undefined ? [] : [[name, parseInterval(value, `intervals.${name}`)]],
    ),
  );
}

function parseBpf(value: unknown): number | undefined {
  if (value === undefined || value === false) return undefined;
  if (value === true || value === 'auto') return value === true ? 0 : BPF_PAYS_FROM_PROCESSES;
  throw invalidArgument("bpf must be true, false or 'auto'.");
}

/** The schedule of `interval` comes first, if anything is read on it. */
export function planSchedules(options: MonitorOptions, hasHost: boolean): SchedulePlan[] {
  checkOptionNames(options, OPTION_NAMES, 'the options of monitor()');
  if (options.signal !== undefined && !(options.signal instanceof AbortSignal)) {
    throw invalidArgument('signal must be an AbortSignal.');
  }
  const mainIntervalMs = parseInterval(options.interval ?? '1s', 'interval');
  const { metrics, families } = chooseMetrics(options.metrics ?? ['cpu', 'memory'], 'metrics', hasHost);
  const events =
    options.events?.length === 0 || options.events === undefined
      ? undefined
      : machineCatalog.find(options.events);
  const own = parseOwnIntervals(options.intervals ?? {}, [
    ...metrics.flatMap((metric) => [groupOf(metric), metric.name]),
    ...families,
    ...(events ? ['events'] : []),
  ]);
  if (!own.has('pss')) own.set('pss', Math.max(mainIntervalMs, FASTEST_DEFAULT_PSS_MS));
  for (const group of ['gpu', 'gpuDevice']) {
    if (!own.has(group) && mainIntervalMs < FASTEST_DEFAULT_GPU_MS) own.set(group, FASTEST_DEFAULT_GPU_MS);
  }

  const keyOf = (...names: string[]) => names.find((name) => own.has(name)) ?? '';
  const plans = [['', mainIntervalMs] as const, ...own].map(([key, intervalMs]) => ({
    metrics: metrics.filter((metric) => keyOf(metric.name, groupOf(metric)) === key),
    families: families.filter((family) => keyOf(family) === key),
    events: keyOf('events') === key ? events : undefined,
    intervalMs,
    batchIntervalMs: parseInterval(options.batchInterval ?? '100ms', 'batchInterval'),
    deadlineMs: parseInterval(options.deadline ?? Math.min(Math.max(intervalMs, 1000), 10_000), 'deadline'),
    bufferBytes: parseBuffer(options.buffer ?? '16MiB'),
    bpfFromProcesses: parseBpf(options.bpf),
  }));
  const used = plans.filter((plan) => plan.metrics.length + plan.families.length > 0 || plan.events);
  if (used.length === 0)
    throw invalidArgument('there is nothing to read: give at least one of metrics and events.');
  return used;
}
