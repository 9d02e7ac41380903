import { printable } from '../../common/text.js';
import type { TimeUnit } from '../../metrics/bench-format.js';
import type { BenchReport } from '../../metrics/bench-report.js';
import { noteLines, notesOf, pipedLine, tableOf } from './table.js';

/** Nothing is markup in a code span, so long as its fence is longer than any backticks inside. */
function code(text: string): string {
  const shown = printable(text) || ' ';
  const longest = (shown.match(/`+/g) ?? []).reduce((most, ticks) => Math.max(most, ticks.length), 0);
  const [fence, padding] = ['`'.repeat(longest + 1), longest > 0 ? ' ' : ''];
  return fence + padding + shown + padding + fence;
}

const prose = (text: string) => printable(text).replace(/[\\`*_<>[\]&~@#$]/g, '\\$&');

export function benchmarkMarkdown(report: BenchReport, timeUnit?: TimeUnit): string {
  const { header, rows } = tableOf(report, timeUnit, (label) => code(label).replaceAll('|', '\\|'));
  const notes = notesOf(report, { code, prose, strong: (text) => `**${text}**` });
  return `${pipedLine(header)}|:---|---:|---:|---:|---:|\n${rows.map(pipedLine).join('')}${noteLines(notes, '- ')}`;
}
