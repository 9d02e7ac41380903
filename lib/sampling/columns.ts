import { invalidArgument } from '../common/errors.js';
import { didYouMean } from '../common/suggest.js';
import { METRIC_NAMES, METRICS, type Metric, type MetricName, type Part } from '../metrics/table.js';

export interface Column {
  /** A metric's name, or `perf.` and an event's. */
  readonly name: string;
  /** `seconds`, `bytes`, `count`, or an event's own unit. */
  readonly unit: string;
  /** A counter only grows. A gauge is a level at one moment. */
  readonly kind: 'counter' | 'gauge';
  /** How often it is read. */
  readonly intervalSeconds: number;
}

export type MetricGroup = Part | 'throttling' | 'memoryDetail';

/** A group of metrics, or one by its name. */
export type MetricChoice = MetricGroup | MetricName;

const PLAIN = ['cpu.userSeconds', 'cpu.systemSeconds', 'memory.currentBytes', 'memory.rssBytes'];

/** `cpu` and `memory` leave out what would cost more files to read. */
export function groupOf({ name, part }: Metric): MetricGroup {
  if (PLAIN.includes(name)) return part;
  if (part === 'cpu') return 'throttling';
  return part === 'memory' ? 'memoryDetail' : part;
}

/** In the order of the table. */
export function chooseMetrics(choices: readonly string[], option: string): Metric[] {
  if (!Array.isArray(choices)) throw invalidArgument(`${option} must be an array, as in ['cpu', 'memory'].`);
  const groups = [...new Set(METRICS.map(groupOf))];
  const known: string[] = [...groups, ...METRIC_NAMES];
  for (const choice of choices) {
    if (known.includes(choice)) continue;
    const hint = didYouMean(String(choice), known) || ` The groups are: ${groups.join(', ')}.`;
    throw invalidArgument(`${option}: "${choice}" is not a metric.${hint}`);
  }
  return METRICS.filter((metric) => choices.includes(metric.name) || choices.includes(groupOf(metric)));
}
