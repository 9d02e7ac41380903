import { printable } from '../../common/text.js';
import type { TimeUnit } from '../../metrics/bench-format.js';
import type { BenchReport } from '../../metrics/bench-report.js';
import { noteLines, notesOf, tableOf } from './table.js';

/** Nothing is markup in a literal column (`l`), or in an indented paragraph. */
export function benchmarkAsciiDoc(report: BenchReport, timeUnit?: TimeUnit): string {
  const { header, rows } = tableOf(report, timeUnit, (label) => printable(label).replaceAll('|', '\\|'));
  // On a line of its own, a cell of "===" would end the table.
  const lines = [header, ...rows].map((cells) => `|${cells.join(' |')}\n`);
  const table = `[%header,cols="<l,>,>,>,>"]\n|===\n${lines.join('')}|===\n`;
  return table + noteLines(notesOf(report), ' ');
}
