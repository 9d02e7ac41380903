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

/** Nothing is markup in a code span, so long as its fence is longer than any backticks inside. */
function code(text: string): string {
  const shown = printable(text) || ' ';
  const longest = (shown.match(/`+/g) ?? []).reduce((most, ticks) => Math.max(most, ticks.length), 0);
  const [fence, padding] = ['`'.repeat(longest + 1), longest > 0 ? ' ' : ''];
  return fence + padding + shown + padding + fence;
}

const prose = (text: string) => printable(text).replace(/[\\`*_<>[\]&~@#$]/g, '\\$&');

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

function notes({ results, warnings, gate }: BenchReport): string[] {
  const reference = results.find(({ isReference }) => isReference);
  const verdicts = results.flatMap(({ label, metrics }) => {
    const comparison = metrics.wallSeconds?.versusReference;
    if (!comparison || !reference) return [];
    const ratio = comparison.ratio ? `, ${formatRatio(comparison.ratio)} with 95% confidence` : '';
    return `${code(label)} against ${code(reference.label)}: ${describeVerdict(comparison, true)}${ratio}`;
  });
  return [
    ...verdicts,
    ...(gate ? [`Gate ${gate.passed ? 'passed' : '**failed**'}`] : []),
    ...(gate?.checks ?? []).map((check) => `${code(check.label)}: ${prose(describeCheck(check))}`),
    ...warnings.map(
      ({ label, message }) => `Warning: ${label === undefined ? '' : `${code(label)}: `}${prose(message)}`,
    ),
  ];
}

/** hyperfine's table, and beneath it the verdicts and warnings. */
export function benchmarkMarkdown(report: BenchReport, timeUnit?: TimeUnit): string {
  const { results } = report;
  const unit = timeUnit ?? timeUnitFor(results.find(({ mean }) => mean !== null)?.mean ?? 1);
  const { symbol, seconds } = TIME_UNITS[unit];
  const show = (time: number | null) =>
    time === null ? 'n/a' : (time / seconds).toFixed(unit === 'second' ? 3 : 1);
  const rows = results.map((result) => [
    code(result.label).replaceAll('|', '\\|'),
    show(result.mean) + (result.stddev === null ? '' : ` ± ${show(result.stddev)}`),
    show(result.min),
    show(result.max),
    relative(result, report),
  ]);
  const line = (cells: string[]) => `| ${cells.join(' | ')} |\n`;
  const header = line([
    'Command',
    ...['Mean', 'Min', 'Max'].map((name) => `${name} [${symbol}]`),
    'Relative',
  ]);
  const list = notes(report).map((note) => `- ${note}\n`);
  return `${header}|:---|---:|---:|---:|---:|\n${rows.map(line).join('')}${list.length > 0 ? '\n' : ''}${list.join('')}`;
}
