import { printable } from '../../common/text.js';
import {
  describeCheck,
  describeVerdict,
  describeWarning,
  formatRatio,
  formatterFor,
  type TimeUnit,
} from '../../metrics/bench-format.js';
import { type MetricKey, metricEntries, metricTitle } from '../../metrics/bench-metrics.js';
import type { BenchReport, CommandReport, Comparison, MetricSummary } from '../../metrics/bench-report.js';
import { eventModeNotes } from '../../metrics/format.js';

export interface SummaryOptions {
  readonly color: boolean;
  readonly timeUnit?: TimeUnit;
  readonly fastestFirst: boolean;
  /** `events` adds every perf event to the usual metrics. */
  readonly metrics: 'usual' | 'events' | 'all';
}

const COLORS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };
type Color = keyof typeof COLORS;
type Paint = (color: Color, text: string) => string;

const USUAL: readonly MetricKey[] = [
  'wallSeconds',
  'cpuSeconds',
  'peakBytes',
  'peakRssBytes',
  'gpuEnergyJoules',
  'perf.cycles',
  'perf.instructions',
];
const USUAL_UNLESS_ZERO: readonly MetricKey[] = ['readBytes', 'writeBytes'];
const HEADINGS = ['', 'median', 'IQR', 'min', 'max', 'outl.'];
const VERDICTS: Record<Comparison['verdict'], readonly [mark: string, color: Color]> = {
  higher: ['▲', 'red'],
  lower: ['▼', 'green'],
  'no-difference-detected': ['≈', 'dim'],
  'too-few-runs': ['?', 'dim'],
};

function metricFilter({ results, gate }: BenchReport, choice: SummaryOptions['metrics']) {
  const notable = USUAL_UNLESS_ZERO.filter((key) => results.some(({ metrics }) => metrics[key]?.median));
  const shown = new Set([...USUAL, ...notable, ...(gate?.checks ?? []).map(({ metric }) => metric)]);
  return (key: string) =>
    choice === 'all' || shown.has(key as MetricKey) || (choice === 'events' && key.startsWith('perf.'));
}

function cellsOf(key: MetricKey, summary: MetricSummary, timeUnit?: TimeUnit): string[] {
  const { unit, median, lowerQuartile, upperQuartile, min, max, outliers } = summary;
  const figures = [median, upperQuartile - lowerQuartile, min, max].map(
    formatterFor(unit, median || max, timeUnit),
  );
  return [metricTitle(key), ...figures, outliers > 0 ? `${outliers}` : ''];
}

function commandTables(report: BenchReport, options: SummaryOptions, paint: Paint): string[] {
  const isShown = metricFilter(report, options.metrics);
  const tables = report.results.map(({ metrics }) =>
    metricEntries(metrics)
      .filter(([key]) => isShown(key))
      .map(([key, summary]) => ({
        cells: cellsOf(key, summary, options.timeUnit),
        comparison: summary.versusReference,
      })),
  );
  const widths = HEADINGS.map((heading, column) =>
    tables.flat().reduce((widest, { cells }) => Math.max(widest, cells[column]?.length ?? 0), heading.length),
  );
  const align = (cells: string[]) =>
    `  ${widths.map((width, column) => (cells[column] ?? '')[column ? 'padStart' : 'padEnd'](width)).join(' ')}`;
  const showComparison = (comparison: Comparison) => {
    const [mark, color] = VERDICTS[comparison.verdict];
    return paint(color, `  ${mark} ${comparison.ratio ? formatRatio(comparison.ratio) : ''}`.trimEnd());
  };

  return report.results.flatMap(({ label, times, runs, isReference }, index) => {
    const rows = tables[index] ?? [];
    const count = times.length === runs.length ? `${runs.length}` : `${times.length} of ${runs.length}`;
    const remark = `(${count} ${runs.length === 1 ? 'run' : 'runs'}${isReference ? ', the reference' : ''})`;
    const title = `${paint('bold', `Benchmark ${index + 1}`)}: ${printable(label)} ${paint('dim', remark)}`;
    if (rows.length === 0) return [title, ''];
    const heading =
      align(HEADINGS) + (rows.some(({ comparison }) => comparison) ? '  ratio [95% interval]' : '');
    const lines = rows.map(({ cells, comparison }) =>
      comparison ? align(cells) + showComparison(comparison) : align(cells).trimEnd(),
    );
    return [title, paint('dim', heading), ...lines, ''];
  });
}

export const byMeanTime = (results: readonly CommandReport[]) =>
  results.toSorted((left, right) => (left.mean ?? Number.MAX_VALUE) - (right.mean ?? Number.MAX_VALUE));

function verdicts({ results }: BenchReport, { fastestFirst }: SummaryOptions, paint: Paint): string[] {
  const rows = (fastestFirst ? byMeanTime(results) : results).flatMap(({ label, metrics }) => {
    const comparison = metrics.wallSeconds?.versusReference;
    if (!comparison) return [];
    const [words, ratio] = [
      describeVerdict(comparison, true),
      comparison.ratio ? formatRatio(comparison.ratio) : 'no ratio',
    ];
    return { label, words, ratio, color: VERDICTS[comparison.verdict][1] };
  });
  const reference = results.find(({ isReference }) => isReference);
  if (!reference || rows.length === 0) return [];
  const widest = (key: 'words' | 'ratio') => rows.reduce((width, row) => Math.max(width, row[key].length), 0);
  const [wordsWidth, ratioWidth] = [widest('words'), widest('ratio')];
  const lines = rows.map(
    ({ label, words, ratio, color }) =>
      `  ${paint(color === 'dim' ? 'bold' : color, words.padEnd(wordsWidth))}  ${ratio.padEnd(ratioWidth)}  ${printable(label)}`,
  );
  return [`${paint('bold', 'Wall time against')} ${printable(reference.label)}`, ...lines, ''];
}

export function gateLines({ gate }: BenchReport, paint: Paint): string[] {
  if (!gate) return [];
  const marks = {
    within: paint('green', '✓'),
    inconclusive: paint('yellow', '?'),
    worse: paint('red', '✗'),
    unmeasured: paint('red', '✗'),
  };
  return [
    `${paint(gate.passed ? 'green' : 'red', gate.passed ? 'Gate passed' : 'Gate failed')} against the ${gate.against}`,
    ...gate.checks.map(
      (check) => `  ${marks[check.status]} ${printable(check.label)}\n    ${describeCheck(check)}`,
    ),
    '',
  ];
}

/** Only for what the user asked to see. The JSON has every reason. */
function absences({ results }: BenchReport, choice: SummaryOptions['metrics']): string[] {
  const byReason = new Map<string, Set<string>>();
  for (const [path, reason] of results.flatMap(({ unavailable }) => Object.entries(unavailable))) {
    if (choice === 'usual' && /^(perf|gpu$|memory\.peakBytes)/.test(path)) continue;
    byReason.set(reason, (byReason.get(reason) ?? new Set()).add(path.replace(/^perf\./, '')));
  }
  return [...byReason].map(([reason, paths]) =>
    printable(`Not measured: ${[...paths].join(', ')} (${reason})`),
  );
}

function modeNotes(report: BenchReport, choice: SummaryOptions['metrics']): string[] {
  const isShown = metricFilter(report, choice);
  const showsEvents = ({ metrics }: CommandReport) =>
    Object.keys(metrics).some((key) => key.startsWith('perf.') && isShown(key));
  return eventModeNotes(report.results.filter(showsEvents).map(({ method }) => method));
}

export function formatBenchSummary(report: BenchReport, options: SummaryOptions): string {
  const paint: Paint = (color, text) => (options.color ? `\x1b[${COLORS[color]}m${text}\x1b[0m` : text);
  const lines = [
    ...commandTables(report, options, paint),
    ...verdicts(report, options, paint),
    ...gateLines(report, paint),
    ...absences(report, options.metrics),
    ...modeNotes(report, options.metrics),
    ...report.warnings.map((warning) => `${paint('yellow', 'Warning')}: ${describeWarning(warning)}`),
  ];
  return `${lines.join('\n').trimEnd()}\n`;
}
