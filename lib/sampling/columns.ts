import { invalidArgument } from '../common/errors.js';
import { didYouMean } from '../common/suggest.js';
import {
  FAMILIES,
  type FamilyName,
  METRIC_NAMES,
  METRICS,
  type Metric,
  type MetricName,
  type Part,
} from '../metrics/table.js';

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

export type MetricGroup = Part | 'throttling' | 'memoryDetail' | FamilyName;

/** A group of metrics, or one by its name. */
export type MetricChoice = MetricGroup | MetricName;

const PLAIN = ['cpu.userSeconds', 'cpu.systemSeconds', 'memory.currentBytes', 'memory.rssBytes'];
const FAMILY_NAMES = Object.keys(FAMILIES) as FamilyName[];

/** The host's iowait, steal and available memory, which are in files that `cpu` and `memory` read anyway. */
const isExtraOfHost = ({ part, sources }: Metric) =>
  (part === 'cpu' || part === 'memory') && sources.every((source) => source === 'host');

/** `cpu` and `memory` leave out what would cost more files to read. */
export function groupOf(metric: Metric): MetricGroup {
  const { name, part } = metric;
  if (PLAIN.includes(name) || isExtraOfHost(metric)) return part;
  if (part === 'cpu') return 'throttling';
  return part === 'memory' ? 'memoryDetail' : part;
}

/** In the order of the table. A group has what only the host keeps of CPU and memory only if `hasHost`. */
export function chooseMetrics(
  choices: readonly string[],
  option: string,
  hasHost: boolean,
): { metrics: Metric[]; families: FamilyName[] } {
  if (!Array.isArray(choices)) throw invalidArgument(`${option} must be an array, as in ['cpu', 'memory'].`);
  const own = METRICS.filter(({ sources }: Metric) => sources.length > 0);
  const groups = [...new Set(own.map(groupOf)), ...FAMILY_NAMES];
  const known: string[] = [...groups, ...own.map(({ name }) => name)];
  for (const choice of choices) {
    if (known.includes(choice)) continue;
    const keyed = (METRICS[METRIC_NAMES.indexOf(choice)] as Metric | undefined)?.keyed;
    if (keyed)
      throw invalidArgument(
        `${option}: only children have "${choice}". Ask for ${Object.keys(keyed).join(' or ')}.`,
      );
    const hint = didYouMean(String(choice), known) || ` The groups are: ${groups.join(', ')}.`;
    throw invalidArgument(`${option}: "${choice}" is not a metric.${hint}`);
  }
  const isChosen = (metric: Metric) =>
    choices.includes(metric.name) ||
    (choices.includes(groupOf(metric)) && (hasHost || !isExtraOfHost(metric)));
  return { metrics: own.filter(isChosen), families: FAMILY_NAMES.filter((name) => choices.includes(name)) };
}
