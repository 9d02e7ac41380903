// hyperfine's table of times, for any markup language.
import { printable } from '../../common/text.js';
import {
  describeCheck,
  describeVerdict,
  formatRatio,
  TIME_UNITS,
  type TimeUnit,
  timeUnitFor,
} from '../../metrics/bench-format.js';
import type { BenchReport, CommandReport } from '../../metrics/bench-report.js';

type Markup = Record<'code' | 'prose' | 'strong', (text: string) => string>;

const PLAIN: Markup = { code: printable, prose: printable, strong: printable };

/** As in hyperfine, the ± is a spread and not a confidence interval. */
function relative(result: CommandReport, { results, warnings }: BenchReport): string {
  const reference = results.find(({ isReference }) => isReference) ?? result;
  if (result.mean !== null && result === reference) return '1.00';
  const isNearShell = warnings.some(
    ({ code, label }) =>
      code === 'near-shell-start-up' && (label === result.label || label === reference.label),
  );
  if (!result.mean || !reference.mean || isNearShell) return 'n/a';
  const ratio = result.mean / reference.mean;
  if (result.stddev === null || reference.stddev === null) return ratio.toFixed(2);
  const spread = ratio * Math.hypot(result.stddev / result.mean, reference.stddev / reference.mean);
  return `${ratio.toFixed(2)} ± ${spread.toFixed(2)}`;
}

/** The verdicts and warnings, to stand beneath the table. */
export function notesOf(
  { results, warnings, gate }: BenchReport,
  { code, prose, strong }: Markup = PLAIN,
): string[] {
  const reference = results.find(({ isReference }) => isReference);
  const verdicts = results.flatMap(({ label, metrics }) => {
    const comparison = metrics.wallSeconds?.versusReference;
    if (!comparison || !reference) return [];
    const ratio = comparison.ratio ? `, ${formatRatio(comparison.ratio)} with 95% confidence` : '';
    return `${code(label)} against ${code(reference.label)}: ${describeVerdict(comparison, true)}${ratio}`;
  });
  return [
    ...verdicts,
    ...(gate ? [`Gate ${gate.passed ? 'passed' : strong('failed')}`] : []),
    ...(gate?.checks ?? []).map((check) => `${code(check.label)}: ${prose(describeCheck(check))}`),
    ...warnings.map(
      ({ label, message }) => `Warning: ${label === undefined ? '' : `${code(label)}: `}${prose(message)}`,
    ),
  ];
}

export function tableOf(
  report: BenchReport,
  timeUnit: TimeUnit | undefined,
  showLabel: (label: string) => string,
) {
  const { results } = report;
  const unit = timeUnit ?? timeUnitFor(results.find(({ mean }) => mean !== null)?.mean ?? 1);
  const { symbol, seconds } = TIME_UNITS[unit];
  const show = (time: number | null) =>
    time === null ? 'n/a' : (time / seconds).toFixed(unit === 'second' ? 3 : 1);
  const rows = results.map((result) => [
    showLabel(result.label),
    show(result.mean) + (result.stddev === null ? '' : ` ± ${show(result.stddev)}`),
    show(result.min),
    show(result.max),
    relative(result, report),
  ]);
  const header = ['Command', ...['Mean', 'Min', 'Max'].map((name) => `${name} [${symbol}]`), 'Relative'];
  return { header, rows };
}

export const pipedLine = (cells: readonly string[]) => `| ${cells.join(' | ')} |\n`;

/** After a blank line, each note on a line that begins with `prefix`. */
export const noteLines = (notes: readonly string[], prefix: string) =>
  notes.length > 0 ? `\n${notes.map((note) => `${prefix}${note}\n`).join('')}` : '';
