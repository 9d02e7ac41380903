import { invalidArgument } from '../common/errors.js';
import { didYouMean } from '../common/suggest.js';
import { BENCH_METRICS, type MetricKey } from '../metrics/bench-metrics.js';
import { DEFAULT_EVENTS, machineCatalog } from '../perf/catalog.js';
import { reportedName } from '../perf/event.js';
import type { BenchOptions } from './options.js';
import type { Job } from './plan.js';
import { parseShare } from './settings.js';

export type Thresholds = ReadonlyMap<MetricKey, number>;

const DEFAULT_GATE = { wall: '5%' };

function eventsOf({ runOptions: { events = DEFAULT_EVENTS } }: Job): string[] {
  return events.length > 0 ? machineCatalog.find(events).events.map(({ name }) => name) : [];
}

/** The metric that a name stands for. A typing error is caught here, before the runs. */
function metricKeyOf(name: string, eventKeys: readonly string[]): MetricKey {
  const known = BENCH_METRICS.find((metric) => metric.name === name || metric.key === name);
  if (known) return known.key;
  const event = reportedName(name.replace(/^perf\./, ''));
  if (eventKeys.includes(event)) return `perf.${event}`;
  const names = [...BENCH_METRICS.map((metric) => metric.name), ...eventKeys];
  const hint = didYouMean(name, names) || ` The choices are: ${names.join(', ')}, and any event in --events.`;
  throw invalidArgument(`gate: "${name}" is not a metric of this benchmark.${hint}`);
}

export function parseThresholds(
  { gate, baseline, reference }: BenchOptions,
  jobs: readonly Job[],
): Thresholds | undefined {
  if (gate === undefined && baseline === undefined) return undefined;
  if (baseline === undefined && reference === undefined)
    throw invalidArgument('a gate needs something to compare with: give a baseline or a reference.');
  const entries = gate === undefined || typeof gate === 'object' ? Object.entries(gate ?? DEFAULT_GATE) : [];
  if (entries.length === 0)
    throw invalidArgument("gate: name a metric and a threshold, as in { wall: '5%' }.");
  const eventKeys = [...new Set(jobs.flatMap(eventsOf))];
  return new Map(
    entries.map(([name, share]) => [metricKeyOf(name, eventKeys), parseShare(share, `gate on ${name}`)]),
  );
}
