// What the terminal and the page both say of a recording.
import { labelRunsIn } from '../cgroup/run-names.js';
import { printable, quoteCommand } from '../common/text.js';
import { counted, eventModeNotes, formatBytes } from '../metrics/format.js';
import { WRITES } from '../metrics/method.js';
import { describeReason, saysTargetEnded } from '../metrics/reasons.js';
import { allColumnsOf, type Cost, type Losses, type RecordedTarget } from '../recording/entries.js';
import { CPU_COLUMNS, TASK_CLOCK } from '../recording/series.js';
import type { SeriesSummary, Summary, TargetSummary } from '../recording/summary.js';
import { formatClock, formatQuantity, formatSpan, localClock } from './quantity.js';

/** Below this interval, a scheduler tick is a visible share of it. */
const COARSE_CPU_SECONDS = 0.1;

export const labelOf = ({ name, pid }: RecordedTarget) =>
  printable(pid === undefined ? labelRunsIn(name) : `${name} (${pid})`);

const KIND_NOUNS = new Map([
  ['cpu', 'CPU'],
  ['filesystem', 'file system'],
]);

/** As in "64 CPUs". */
export const countedChildren = (count: number, kind: string) => counted(count, KIND_NOUNS.get(kind) ?? kind);

/** A series' name, and for writes what they count. */
export const seriesTitleOf = (name: string, { counts }: SeriesSummary) =>
  counts ? `${name} (${WRITES[counts].label})` : name;

export const parentsOf = ({ targets }: Summary) => targets.filter(({ parent }) => parent === undefined);

export function titleOf(summary: Summary): string {
  const { command, host } = summary;
  if (command) return quoteCommand(command);
  const targets = parentsOf(summary);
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

export function factsOf(summary: Summary): string[] {
  const { startedAt, fromSeconds, toSeconds = 0, readings, lost, finished, cost } = summary;
  if (fromSeconds === undefined) return ['no readings'];
  return [
    `${formatSpan(toSeconds - fromSeconds)} from ${formatClock(localClock(startedAt, fromSeconds), fromSeconds).replace(/\.\d+/, '')}`,
    `${counted(readings, 'reading')} at ${formatSpan(allColumnsOf(summary)[0]?.intervalSeconds ?? 0)}`,
    describeLosses(lost),
    ...(cost ? [describeCost(cost)] : []),
    ...(finished ? [] : ['not finished: it is still being written, or its recorder was killed']),
  ];
}

function cpuNotes(summary: Summary): string[] {
  const cpu = allColumnsOf(summary).find(({ name }) => CPU_COLUMNS.includes(name));
  if (!cpu) return [];
  const scale = `100% of cpu is one core, of ${summary.cpus}.`;
  if (cpu.intervalSeconds >= COARSE_CPU_SECONDS) return [scale];
  if (summary.tickSeconds === undefined)
    return [`${scale} The kernel counts CPU time in ticks, so its peaks are rough.`];
  const rough = 'The kernel counts CPU time in ticks, so a brief peak can read low.';
  if (summary.targets.some(({ series }) => series[TASK_CLOCK]))
    return [`${scale} ${rough} Where ${TASK_CLOCK} is counted, cpu follows it and does not.`];
  const canCount = parentsOf(summary).some(({ kind }) => kind !== 'host');
  return [`${scale} ${rough}${canCount ? ' Record with -e task-clock for exact ones.' : ''}`];
}

/** How to read the figures: the scale of CPU time, and what each kind of write means. */
export function notesOf(summary: Summary): string[] {
  const writes = summary.targets.flatMap(({ series }) =>
    Object.values(series).flatMap(({ counts, peak }) => (counts && peak > 0 ? [WRITES[counts]] : [])),
  );
  return [
    ...cpuNotes(summary),
    ...[...new Set(writes)].map(({ label, meaning }) => `"${label}": ${meaning}`),
  ];
}

/** One line for each reason, for each event that was multiplexed, and for a mode that events leave out. */
export function caveatsOf(
  { unavailable, series, coverage, method }: TargetSummary,
  summary?: Summary,
): string[] {
  // Beside the host, what only the host has is not missing from the others.
  const hostOnly =
    summary?.targets.some(({ kind }) => kind === 'host') && describeReason({ kind: 'only-for-host' });
  const lines = new Map<string, string[]>();
  for (const [column, reason] of Object.entries(unavailable)) {
    const wasRead = Object.hasOwn(series, column);
    if (reason === hostOnly || (wasRead && saysTargetEnded(reason))) continue;
    const key = `${wasRead ? 'absent at times' : 'not measured'}\0${reason}`;
    lines.set(key, [...(lines.get(key) ?? []), column]);
  }
  const scaled = Object.entries(coverage).filter(([, share]) => share < 0.9995);
  return [
    ...[...lines].map(([key, columns]) => `${key.replace('\0', () => `: ${columns.join(', ')} (`)})`),
    ...scaled.map(([name, share]) => `${name} is scaled from ${formatQuantity(share, 'ratio')} of the time`),
    ...eventModeNotes([method]),
  ].map(printable);
}

/** The caveats of siblings, each once. It names those that it is about, unless that is all of them. */
export function sharedCaveatsOf(siblings: readonly TargetSummary[]): string[] {
  const owners = new Map<string, string[]>();
  for (const target of siblings)
    for (const line of caveatsOf(target)) owners.set(line, [...(owners.get(line) ?? []), labelOf(target)]);
  return [...owners].map(([line, labels]) =>
    labels.length === siblings.length ? line : `${labels.join(', ')}: ${line}`,
  );
}
