// What the terminal and the page both say of a recording.
import { printable, quoteCommand } from '../common/text.js';
import { eventModeNotes, formatBytes, formatCount } from '../metrics/format.js';
import type { Cost, Losses, RecordedTarget } from '../recording/entries.js';
import { CPU_COLUMNS } from '../recording/series.js';
import type { Summary, TargetSummary } from '../recording/summary.js';
import { formatQuantity, formatSpan, formatWallTime } from './quantity.js';

/** Below this interval, a scheduler tick is a visible share of it. */
const COARSE_CPU_SECONDS = 0.1;

export const counted = (count: number, noun: string) =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

export const labelOf = ({ name, pid }: RecordedTarget) =>
  printable(pid === undefined ? name : `${name} (${pid})`);

export function titleOf({ command, targets, host }: Summary): string {
  if (command) return quoteCommand(command);
  return targets.length === 1
    ? labelOf(targets[0] as TargetSummary)
    : printable(`${counted(targets.length, 'target')} on ${host}`);
}

export function describeLosses({ missed, dropped, discarded }: Losses): string {
  const kinds = [
    missed && `${counted(missed, 'tick')} missed`,
    dropped && `${counted(dropped, 'tick')} dropped`,
    discarded && `${counted(discarded, 'reading')} discarded`,
  ];
  return kinds.filter(Boolean).join(', ') || 'none lost';
}

export const describeDiscards = (path: string, readings: number) =>
  `${printable(path)} did not keep up, so it lacks ${counted(readings, 'reading')}. Use a faster output or a longer --interval.`;

export function describeCost({ cpuSeconds, wallSeconds, peakRssBytes }: Cost): string {
  return `cost ${formatQuantity(cpuSeconds / wallSeconds, 'ratio')} of a core and ${formatBytes(peakRssBytes)}`;
}

export function factsOf({
  startedAt,
  fromSeconds,
  toSeconds = 0,
  columns,
  readings,
  lost,
  cost,
}: Summary): string[] {
  if (fromSeconds === undefined) return ['no readings'];
  return [
    `${formatSpan(toSeconds - fromSeconds)} from ${formatWallTime(startedAt, fromSeconds).slice(0, -4)}`,
    `${counted(readings, 'reading')} at ${formatSpan(columns[0]?.intervalSeconds ?? 0)}`,
    describeLosses(lost),
    ...(cost ? [describeCost(cost)] : []),
  ];
}

export function resolutionNotes({ columns, cpus }: Summary): string[] {
  const cpu = columns.find(({ name }) => CPU_COLUMNS.includes(name));
  if (!cpu) return [];
  const scale = `100% of cpu is one core, of ${cpus}.`;
  if (cpu.intervalSeconds >= COARSE_CPU_SECONDS) return [scale];
  const exact = columns.some(({ name }) => name === 'perf.task_clock')
    ? 'perf.task_clock is exact'
    : 'record with -e task-clock for exact ones';
  return [`${scale} It advances in kernel ticks of up to 10 ms, so its peaks are rough: ${exact}.`];
}

/** One line for each reason, for each event that was multiplexed, and for a mode that events leave out. */
export function caveatsOf({ unavailable, series, coverage, method }: TargetSummary): string[] {
  const lines = new Map<string, string[]>();
  for (const [column, reason] of Object.entries(unavailable)) {
    const key = `${Object.hasOwn(series, column) ? 'absent at times' : 'not measured'}\0${reason}`;
    lines.set(key, [...(lines.get(key) ?? []), column]);
  }
  const scaled = Object.entries(coverage).filter(([, share]) => share < 0.9995);
  return [
    ...[...lines].map(([key, columns]) => `${key.replace('\0', () => `: ${columns.join(', ')} (`)})`),
    ...scaled.map(([name, share]) => `${name} is scaled from ${formatQuantity(share, 'ratio')} of the time`),
    ...eventModeNotes([method]),
  ].map(printable);
}
