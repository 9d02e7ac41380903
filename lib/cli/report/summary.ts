import { printable } from '../../common/text.js';
import { formatOffset, formatQuantity, formatWallTime } from '../../export/quantity.js';
import { caveatsOf, counted, factsOf, labelOf, resolutionNotes, titleOf } from '../../export/wording.js';
import type { Summary, TargetSummary } from '../../recording/summary.js';

const HEADINGS = ['', 'mean', 'p99', 'peak', 'when', '', 'total'];

function rowsOf({ series }: TargetSummary, startedAt: string): string[][] {
  return Object.entries(series).map(([name, { unit, mean, p99, peak, peakAtSeconds, total }]) => [
    name,
    ...[mean, p99, peak].map((value) => formatQuantity(value, unit)),
    ...(peak === 0
      ? ['', '']
      : [formatOffset(peakAtSeconds), formatWallTime(startedAt, peakAtSeconds).slice(11)]),
    total === undefined ? '' : formatQuantity(total, unit.slice(0, -'/s'.length)),
  ]);
}

export function formatReport(summary: Summary, top: number): string {
  const shown = summary.targets
    .slice(0, top)
    .map((target) => ({ target, rows: rowsOf(target, summary.startedAt) }));
  const all = [HEADINGS, ...shown.flatMap(({ rows }) => rows)];
  const widths = HEADINGS.map((_, column) =>
    all.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const align = (row: string[]) =>
    row
      .map((cell, column) =>
        column === 0 ? cell.padEnd(widths[0] ?? 0) : cell.padStart(widths[column] ?? 0),
      )
      .join('  ')
      .trimEnd();
  const sections = shown.flatMap(({ target, rows }) => [
    '',
    ...(summary.targets.length > 1 ? [`${labelOf(target)}: ${target.kind}`] : []),
    ...[...[HEADINGS, ...rows].map(align), ...caveatsOf(target)].map((line) => `  ${line}`),
  ]);
  const hidden = summary.targets.length - shown.length;
  const notes = [
    ...(hidden > 0
      ? [`Not shown: ${counted(hidden, 'quieter target')}. See them with --top, --target or --html.`]
      : []),
    ...(shown.length > 0 ? resolutionNotes(summary) : []),
  ];
  const lines = [
    titleOf(summary),
    factsOf(summary).join('; '),
    ...sections,
    ...(notes.length > 0 ? ['', ...notes] : []),
  ];
  return `${lines.map(printable).join('\n')}\n`;
}
