// Reads an expression such as `cpu>90% for 200ms`.
import { invalidArgument } from '../../common/errors.js';
import { didYouMean } from '../../common/suggest.js';
import { formatQuantity } from '../../export/quantity.js';
import { METRICS, type Metric } from '../../metrics/table.js';
import { parseDuration, parseSize } from '../../metrics/units.js';
import type { Header } from '../entries.js';
import { CPU_COLUMNS, type Series, seriesOf } from '../series.js';

export interface Expression {
  /** As it was given. */
  readonly text: string;
  readonly name: string;
  readonly operator: '>' | '>=' | '<' | '<=';
  /** It is read once the series is known, and with it the unit. */
  readonly threshold: string;
  readonly forSeconds: number;
}

/** One series that an expression is about, with the threshold in that series' unit. */
export interface SeriesThreshold {
  readonly series: Series;
  readonly childKind?: string;
  readonly threshold: number;
}

const EXPRESSION = /^([^<>]+?) ?([<>]=?) ?([^<>=]+?)(?: for ?([^<>=]+))?$/i;
const AMOUNT = /^(\d+\.?\d*|\.\d+) ?([kmgt]?)(.*)$/;

/** A cgroup and the host have the first, and a process the second. */
const MEMORY = ['memory.currentBytes', 'memory.rssBytes'];

const optionOf = (text: string) => `--trigger "${text}"`;
const isNamed = (name: string, given: string) => name.toLowerCase() === given.toLowerCase();
const metricNamed = (given: string): Metric | undefined => METRICS.find(({ name }) => isNamed(name, given));

export function parseExpression(given: string): Expression {
  const text = given.trim().replace(/\s+/g, ' ');
  const [, name, operator, threshold, duration] = EXPRESSION.exec(text) ?? [];
  if (!name || !threshold)
    throw invalidArgument(
      `${optionOf(text)} is not a condition. Give a series, > or <, and a value, in quotes so that the shell leaves it alone, as in 'cpu>90% for 200ms' or 'memory>2G'.`,
    );
  const forSeconds = duration === undefined ? 0 : parseDuration(duration, optionOf(text)) / 1000;
  return { text, name, operator: operator as Expression['operator'], threshold, forSeconds };
}

/** The metrics that must be read for it. Events and children are not among them, since those cost more. */
export function metricsOf({ name }: Expression): string[] {
  if (isNamed('cpu', name)) return CPU_COLUMNS;
  if (isNamed('memory', name)) return MEMORY;
  const metric = metricNamed(name);
  return metric?.sources.length ? [metric.name] : [];
}

/** Takes a value in the unit in which reports show it. */
function thresholdOf({ text, threshold }: Expression, { name, unit, isRate }: Series): number {
  const bare = isRate ? threshold.replace(/ ?\/ ?s$/i, '') : threshold;
  if (unit === 'bytes' || unit === 'bytes/s') return parseSize(bare, optionOf(text));
  if (unit === 'seconds') return parseDuration(bare, optionOf(text)) / 1000;
  const [, amount, prefix = '', rest = ''] = AMOUNT.exec(bare.toLowerCase()) ?? [];
  const value = Number(amount) * 1000 ** (prefix ? 'kmgt'.indexOf(prefix) + 1 : 0);
  const symbol = formatQuantity(0, unit).replace(/^[\d. ]+|°|\/s$/g, '');
  const hasSymbol = isNamed(symbol, rest.replace('°', ''));
  // Without its %, a share of the time could be meant as 0.9 or as 90.
  const isShare = unit === 'seconds/s';
  if (value >= 0 && (hasSymbol || (rest === '' && (!isShare || value === 0))))
    return isShare ? value / 100 : value;
  const example = formatQuantity(isShare ? 0.9 : 90, unit).replace('.0', '');
  throw invalidArgument(
    `${optionOf(text)}: "${threshold}" is not a value of ${name}. Give one such as ${example}.`,
  );
}

function whyNotRecorded(name: string, recorded: readonly string[]): string {
  const metric = metricNamed(name);
  if (metric) {
    const groups = metric.sources.length > 0 ? [metric.name] : Object.keys(metric.keyed ?? {});
    return `${metric.name} is not being recorded. Add ${groups.join(' or ')} to --metrics.`;
  }
  const list = `These are being recorded: ${[...new Set(recorded)].join(', ')}.`;
  if (/^perf\./i.test(name)) return `${name} is not being recorded. Add its event with --events. ${list}`;
  const known = [...recorded, 'memory', ...METRICS.map((each) => each.name)];
  return `"${name}" is not a series.${didYouMean(name, known) || ` ${list}`}`;
}

/** A series is that of the targets themselves, or else that of their children. Throws if it is not recorded. */
export function comparisonsOf(expression: Expression, header: Header): SeriesThreshold[] {
  const names = isNamed('memory', expression.name) ? MEMORY : [expression.name];
  const all = [undefined, ...(header.children ?? []).map(({ kind }) => kind)].flatMap((childKind) =>
    seriesOf(header, childKind).map((series) => ({ series, childKind })),
  );
  const named = all.filter(({ series }) => names.some((name) => isNamed(name, series.name)));
  if (named.length === 0) {
    const recorded = all.map(({ series }) => series.name);
    throw invalidArgument(`${optionOf(expression.text)}: ${whyNotRecorded(expression.name, recorded)}`);
  }
  const own = named.filter(({ childKind }) => childKind === undefined);
  return (own.length > 0 ? own : named).map((found) => ({
    ...found,
    threshold: thresholdOf(expression, found.series),
  }));
}
