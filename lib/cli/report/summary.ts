import { printable } from '../../common/text.js';
import { totalsOf, verdictOf } from '../../export/outcome.js';
import { formatOffset, formatQuantity, formatWallTime } from '../../export/quantity.js';
import {
  caveatsOf,
  countedChildren,
  factsOf,
  labelOf,
  notesOf,
  parentsOf,
  seriesTitleOf,
  sharedCaveatsOf,
  titleOf,
} from '../../export/wording.js';
import { counted } from '../../metrics/format.js';
import { WRITES } from '../../metrics/method.js';
import { seriesOf } from '../../recording/series.js';
import {
  childrenByParent,
  leadingSeries,
  type Summary,
  type TargetSummary,
} from '../../recording/summary.js';
import { formatProcessSummary, summaryWidth } from '../process-summary.js';
import { formatProfileSummary } from '../profile-summary.js';

const HEADINGS = ['', 'mean', 'p99', 'peak', 'when', '', 'total'];

const indent = (lines: readonly string[]) => lines.map((line) => `  ${line}`);

/** Gives what lays out any of these rows, with the first column to the left and the rest to the right. */
function alignerOf(rows: readonly (readonly string[])[]): (row: readonly string[]) => string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  return (row) =>
    row
      .map((cell, column) =>
        column === 0 ? cell.padEnd(widths[0] ?? 0) : cell.padStart(widths[column] ?? 0),
      )
      .join('  ')
      .trimEnd();
}

/** A row for each series, under the headings. */
function rowsOf({ series }: TargetSummary, startedAt: string): string[][] {
  const rows = Object.entries(series).map(([name, figures]) => {
    const { unit, mean, p99, peak, peakAtSeconds, total } = figures;
    return [
      seriesTitleOf(name, figures),
      ...[mean, p99, peak].map((value) => formatQuantity(value, unit)),
      ...(peak === 0
        ? ['', '']
        : [formatOffset(peakAtSeconds), formatWallTime(startedAt, peakAtSeconds).slice(11)]),
      total === undefined ? '' : formatQuantity(total, unit.slice(0, -'/s'.length)),
    ];
  });
  return rows.length > 0 ? [HEADINGS, ...rows] : [];
}

/** The cells say the unit, so `network.receivedBytes` is headed "received". */
function headingOf(name: string, siblings: readonly TargetSummary[]): string {
  const counts = siblings.find(({ series }) => series[name])?.series[name]?.counts;
  return counts ? WRITES[counts].label : name.replace(/^[^.]*\.|(Seconds|Bytes)$/g, '');
}

/** A row for each of the busiest, with its means. The rates by which they are ranked have their peaks too. */
function siblingTable(siblings: readonly TargetSummary[], names: readonly string[], top: number): string[] {
  const shown = siblings.slice(0, top);
  const measured = names.filter((name) => siblings.some(({ series }) => series[name]));
  const zeros = measured.filter((name) => siblings.every(({ series }) => !series[name]?.peak));
  const { series: first = {} } = siblings[0] ?? {};
  const leading = leadingSeries(first).filter((name) => first[name]?.total !== undefined);
  const columns = measured
    .filter((name) => !zeros.includes(name))
    .flatMap((name) => [
      { name, figure: 'mean' as const, heading: headingOf(name, siblings) },
      ...(leading.includes(name) ? [{ name, figure: 'peak' as const, heading: 'peak' }] : []),
    ]);
  const rows = [
    ['', ...columns.map(({ heading }) => heading)],
    ...shown.map((target) => [
      labelOf(target),
      ...columns.map(({ name, figure }) => {
        const figures = target.series[name];
        return figures ? formatQuantity(figures[figure], figures.unit) : '-';
      }),
    ]),
  ];
  return [
    ...(columns.length > 0 ? rows.map(alignerOf(rows)) : [shown.map(labelOf).join(', ')]),
    ...(zeros.length > 0 ? [`zero throughout: ${zeros.join(', ')}`] : []),
    ...sharedCaveatsOf(shown),
  ];
}

/** An only child is shown in full, as a parent is. */
function childSection(
  summary: Summary,
  kind: string,
  siblings: readonly TargetSummary[],
  top: number,
): string[] {
  const [only] = siblings;
  if (only && siblings.length === 1) {
    const rows = rowsOf(only, summary.startedAt);
    return [`${labelOf(only)}: ${kind}`, ...indent([...rows.map(alignerOf(rows)), ...caveatsOf(only)])];
  }
  const names = seriesOf(summary, kind).map(({ name }) => name);
  const which =
    siblings.length > top ? `the ${top} ${kind === 'filesystem' ? 'fullest' : 'busiest'}` : 'each';
  return [
    `${countedChildren(siblings.length, kind)}: means of ${which}`,
    ...indent(siblingTable(siblings, names, top)),
  ];
}

function headOf(summary: Summary): string[] {
  const { outcome } = summary;
  const facts = factsOf(summary).join('; ');
  if (!outcome) return [titleOf(summary), facts];
  const totals = totalsOf(outcome).map(([label, value]) => `${label} ${value}`);
  return [
    `${titleOf(summary)}: ${verdictOf(outcome)}`,
    ...(outcome.message ? [outcome.message] : []),
    ...(totals.length > 0 ? [`in all: ${totals.join(', ')}`] : []),
    facts,
  ];
}

function markLines({ marks = [], startedAt }: Summary, top: number): string[] {
  const lines = marks.slice(0, top).map(({ fromSeconds, toSeconds, text }) => {
    const until = toSeconds === undefined ? '' : ` to ${formatOffset(toSeconds)}`;
    return `mark at ${formatOffset(fromSeconds)}${until} (${formatWallTime(startedAt, fromSeconds).slice(11)}): ${text}`;
  });
  return marks.length > top ? [...lines, `Not shown: ${counted(marks.length - top, 'later mark')}.`] : lines;
}

function processLines({ processes, command }: Summary, top: number): string[] {
  if (!processes || top === 0) return [];
  const text = formatProcessSummary(processes, {
    range: processes,
    width: summaryWidth(1),
    top,
    isRun: command !== undefined,
  });
  const why = processes.fallbackReason ? ` (${processes.fallbackReason})` : '';
  // Readings of targets can begin later and end sooner, so the span that heads the report may be shorter than this.
  const range = `${formatOffset(processes.fromSeconds)} to ${formatOffset(processes.toSeconds)}`;
  return [
    `processes from ${range}`,
    '',
    ...text.split('\n'),
    `method for processes: ${processes.method}${why}`,
  ];
}

function profileLines(summary: Summary, top: number): string[] {
  const text = formatProfileSummary(summary, { top, width: summaryWidth(1) });
  return text ? text.trimEnd().split('\n') : [];
}

export function formatReport(summary: Summary, top: number): string {
  const parents = parentsOf(summary);
  const children = childrenByParent(summary.targets);
  const shown = parents.slice(0, top).map((target) => ({
    target,
    rows: rowsOf(target, summary.startedAt),
    families: [...(children.get(target.id) ?? [])],
  }));
  const align = alignerOf(shown.flatMap(({ rows }) => rows));
  const sections = shown.flatMap(({ target, rows, families }) => {
    const own = [
      ...(parents.length > 1 ? [`${labelOf(target)}: ${target.kind}`] : []),
      ...indent([...rows.map(align), ...caveatsOf(target, summary)]),
    ];
    return [own, ...families.map(([kind, siblings]) => indent(childSection(summary, kind, siblings, top)))];
  });
  const hidden = parents.length - shown.length;
  const hidesChildren = shown.some(({ families }) => families.some(([, siblings]) => siblings.length > top));
  const notes = [
    ...(hidden > 0 ? [`Not shown: ${counted(hidden, 'quieter target')}.`] : []),
    ...(hidden > 0 || hidesChildren ? ['See the rest with --top, --target or --html.'] : []),
    ...(shown.length > 0 ? notesOf(summary) : []),
  ];
  const blocks = [
    headOf(summary),
    markLines(summary, top),
    ...sections,
    notes,
    processLines(summary, top),
    profileLines(summary, top),
  ];
  return `${blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(printable).join('\n'))
    .join('\n\n')}\n`;
}
