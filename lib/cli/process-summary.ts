// A process table in a terminal, for run and report.
import { isatty, WriteStream } from 'node:tty';
import { printable } from '../common/text.js';
import { formatOffset } from '../export/quantity.js';
import { formatBytes, formatCount, formatSeconds } from '../metrics/format.js';
import type { ProcessRow, ProcessTable, ProcessTableMethod } from '../metrics/process-table.js';
import { CommandShortener } from '../processes/command-lines.js';
import { memoryPeak } from '../processes/memory-peak.js';
import {
  dearestSteps,
  type ProcessFigure,
  type ProgramTotal,
  programOf,
  totalsByProgram,
} from '../processes/programs.js';
import { type SerialStretch, serialStretches } from '../processes/serial-stretches.js';
import { type TimeRange, WHOLE_TIME } from '../processes/spans.js';
import { endOf, unaccountedCpuWithin, useWithin } from '../processes/use.js';
import { fit, paragraph, widthOf } from './top/fit.js';

export interface ProcessSummaryOptions {
  /** All of the table, by default. */
  readonly range?: TimeRange;
  /** In cells. Command lines are shortened to fit it. */
  readonly width: number;
  /** How many steps and programs to list. The other two lists are half as long. */
  readonly top?: number;
  /** False for servers and hosts, whose processes are not the steps of one job. */
  readonly isRun?: boolean;
}

/** Figures, and then a text that takes whatever room they leave. */
type Line = readonly [figures: readonly string[], text: (width: number) => string];

const WHY_LOW: Record<ProcessTableMethod, string> = {
  bpf: '≥ marks a figure that comes from samples, and so may be low.',
  perf: 'Without BPF, figures are as last read before each process ended, and so may be low.',
  polling:
    'Found by polling: a brief process may have no row, and figures are as last read, and so may be low.',
};
const LEAST_TEXT_CELLS = 24;
const WIDTH_OF_A_LOG = 120;
const AT_LEAST = '≥';

const processes = (count: number) => `${formatCount(count)} ${count === 1 ? 'process' : 'processes'}`;
const percent = (part: number, whole: number) => (whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : '-');
const sum = (values: readonly (number | undefined)[]) =>
  values.reduce<number>((all, one) => all + (one ?? 0), 0);
const plain = (text: string) => (width: number) => fit(text, width).trimEnd();

/** The first of a list, and the rest, which a line of their own sums up. Only one more might as well be shown. */
function split<T>(all: readonly T[], count: number): [shown: T[], rest: T[]] {
  const length = all.length === count + 1 ? all.length : count;
  return [all.slice(0, length), all.slice(length)];
}

class ProcessSummary {
  readonly #table: ProcessTable;
  readonly #range: TimeRange;
  readonly #width: number;
  readonly #top: number;
  readonly #isRun: boolean;
  readonly #rows: readonly ProcessRow[];
  readonly #totals: readonly ProgramTotal[];
  readonly #shortener: CommandShortener;
  readonly #unaccounted: number | undefined;
  readonly #cpuSeconds: number;
  readonly #lastSeconds: number;
  #hasLowFigures = false;

  constructor(
    table: ProcessTable,
    { range = WHOLE_TIME, width, top = 10, isRun = true }: ProcessSummaryOptions,
  ) {
    this.#isRun = isRun;
    this.#table = table;
    this.#range = range;
    this.#width = width;
    this.#top = top;
    this.#rows = useWithin(table, range);
    this.#totals = totalsByProgram(this.#rows);
    this.#shortener = new CommandShortener(this.#rows, widthOf);
    this.#unaccounted = unaccountedCpuWithin(table, range);
    this.#cpuSeconds = sum(this.#totals.map(({ cpuSeconds }) => cpuSeconds)) + (this.#unaccounted ?? 0);
    this.#lastSeconds = endOf(table, range);
  }

  render(): string {
    const sections = [this.#steps(), this.#programs(), this.#memory(), this.#stretches(), this.#notes()];
    return `${sections
      .filter((lines) => lines.length > 0)
      .map((lines) => lines.join('\n'))
      .join('\n\n')}\n`;
  }

  #section(
    title: string,
    headings: readonly string[],
    lines: readonly Line[],
    notes: string[] = [],
  ): string[] {
    const all: Line[] = [[headings.slice(0, -1), plain(headings.at(-1) ?? '')], ...lines];
    const widths = headings.map((_, at) =>
      all.reduce((most, [cells]) => Math.max(most, cells[at]?.length ?? 0), 0),
    );
    const table = all.map(([figures, text]) => {
      const start = `  ${figures.map((cell, at) => cell.padStart(widths[at] ?? 0)).join('  ')}  `;
      return start + text(Math.max(this.#width - start.length, LEAST_TEXT_CELLS));
    });
    const below = notes.flatMap((note) => paragraph(note, this.#width - 2)).map((line) => `  ${line}`);
    return [...paragraph(title, this.#width), ...(lines.length > 0 ? table : []), ...below];
  }

  /** Without BPF nearly every figure may be low, which one note says better than a mark on each. */
  #figure(
    figures: Partial<Record<ProcessFigure, number>> & { atLeast?: Iterable<ProcessFigure> },
    name: ProcessFigure,
  ): string {
    const value = figures[name];
    if (value === undefined) return '-';
    const isLow = [...(figures.atLeast ?? [])].includes(name);
    this.#hasLowFigures ||= isLow;
    const mark = isLow && this.#table.method === 'bpf' ? AT_LEAST : '';
    return mark + (name === 'cpuSeconds' ? formatSeconds(value) : formatBytes(value));
  }

  #command(row: ProcessRow, after = ''): Line[1] {
    return (width) => this.#shortener.shorten(row, width - after.length) + after;
  }

  #steps(): string[] {
    const steps = dearestSteps(this.#rows, this.#top);
    if (steps.length === 0) return [];
    const lines = steps.map((row): Line => {
      const { startSeconds, endSeconds = this.#lastSeconds, exitCode, signal } = row;
      const from = Math.max(startSeconds, this.#range.fromSeconds);
      const wall = formatSeconds(Math.max(Math.min(endSeconds, this.#lastSeconds) - from, 0));
      const start = startSeconds < from ? 'before' : formatOffset(startSeconds);
      const failure = signal ?? (exitCode ? `exit ${exitCode}` : undefined);
      return [
        [this.#figure(row, 'cpuSeconds'), wall, start, this.#figure(row, 'peakRssBytes'), `${row.pid}`],
        this.#command(row, failure ? ` (${printable(failure)})` : ''),
      ];
    });
    const title = `${this.#isRun ? 'dearest steps' : 'busiest'}, of ${processes(this.#rows.length)}`;
    return this.#section(title, ['cpu', 'wall', 'start', 'peak rss', 'pid', 'command'], lines);
  }

  #programs(): string[] {
    if (this.#totals.length === 0) return [];
    const [shown, rest] = split(this.#totals, this.#top);
    const io = (['readBytes', 'writeBytes'] as const).filter((name) => shown.some((total) => total[name]));
    const cpuOf = (seconds: number) => [formatSeconds(seconds), percent(seconds, this.#cpuSeconds)];
    const blanks = ['', ...io.map(() => '')];
    const lines = shown.map((total): Line => {
      const share = total.cpuSeconds === undefined ? '-' : percent(total.cpuSeconds, this.#cpuSeconds);
      const others = (['peakRssBytes', ...io] as const).map((name) => this.#figure(total, name));
      return [
        [this.#figure(total, 'cpuSeconds'), share, formatCount(total.processes), ...others],
        plain(total.program),
      ];
    });
    if (rest.length > 0) {
      const isRead = rest.some(({ cpuSeconds }) => cpuSeconds !== undefined);
      const cpu = isRead ? cpuOf(sum(rest.map(({ cpuSeconds }) => cpuSeconds))) : ['-', '-'];
      const count = formatCount(sum(rest.map((total) => total.processes)));
      lines.push([[...cpu, count, ...blanks], plain(`(${formatCount(rest.length)} more)`)]);
    }
    if (this.#unaccounted)
      lines.push([[...cpuOf(this.#unaccounted), '', ...blanks], plain('(not in any row)')]);
    const ioHeadings = io.map((name) => (name === 'readBytes' ? 'read' : 'dirtied'));
    return this.#section('by program', ['cpu', 'share', 'count', 'largest', ...ioHeadings, 'program'], lines);
  }

  #memory(): string[] {
    const peak = memoryPeak(this.#table, this.#range, this.#rows);
    if (!peak) return [];
    const { atSeconds, totalBytes, holders, missed } = peak;
    const [shown, rest] = split(holders, Math.ceil(this.#top / 2));
    const held = (bytes: number) => [formatBytes(bytes), percent(bytes, totalBytes)];
    const lines = shown.map(
      ({ row, rssBytes }): Line => [[...held(rssBytes), `${row.pid}`], this.#command(row)],
    );
    if (rest.length > 0) {
      const bytes = sum(rest.map(({ rssBytes }) => rssBytes));
      lines.push([[...held(bytes), ''], plain(`(${formatCount(rest.length)} more)`)]);
    }
    const notes = missed && [
      `The true peak fell between two samples: ${this.#shortener.shorten(missed, this.#width >> 1)} ` +
        `(pid ${missed.pid}) alone reached ${formatBytes(missed.peakRssBytes ?? 0)}.`,
    ];
    const title = `memory at its sampled peak: ${formatBytes(totalBytes)} at ${formatOffset(atSeconds)}`;
    return this.#section(title, ['resident', 'share', 'pid', 'command'], lines, notes);
  }

  /** Names the step that took the most of a stretch, or else the programs that did. */
  #stepsOf({ steps }: SerialStretch): Line[1] {
    const secondsOf = new Map<string, number>();
    let longest: { row: ProcessRow; seconds: number } | undefined;
    steps.forEach((seconds, row) => {
      const program = programOf(row);
      secondsOf.set(program, (secondsOf.get(program) ?? 0) + seconds);
      if (!longest || seconds > longest.seconds) longest = { row, seconds };
    });
    const programs = [...secondsOf].sort(([, one], [, other]) => other - one).map(([program]) => program);
    if (
      longest &&
      longest.seconds >= sum([...secondsOf.values()]) / 3 &&
      programOf(longest.row) === programs[0]
    )
      return this.#command(longest.row, steps.size > 1 ? ` (and ${formatCount(steps.size - 1)} more)` : '');
    return plain(`${formatCount(steps.size)} in turn: ${programs.slice(0, 50).join(', ')}`);
  }

  #stretches(): string[] {
    if (!this.#isRun || this.#rows.length < 2) return [];
    const stretches = serialStretches(this.#table, { ...this.#range, toSeconds: this.#lastSeconds });
    if (stretches.length === 0) return ['no step ran alone for 0.1 s or more'];
    const lengthOf = ({ fromSeconds, toSeconds }: TimeRange) => toSeconds - fromSeconds;
    const longest = stretches.toSorted((one, other) => lengthOf(other) - lengthOf(one));
    const [shown, rest] = split(longest, Math.ceil(this.#top / 2));
    const lines = shown.map((stretch): Line => {
      const cores = (stretch.cpuSeconds / lengthOf(stretch)).toFixed(2);
      return [
        [formatSeconds(lengthOf(stretch)), formatOffset(stretch.fromSeconds), cores],
        this.#stepsOf(stretch),
      ];
    });
    if (rest.length > 0)
      lines.push([
        [formatSeconds(sum(rest.map(lengthOf))), '', ''],
        plain(`(${formatCount(rest.length)} more)`),
      ]);
    const seconds = sum(stretches.map(lengthOf));
    const share = percent(seconds, this.#lastSeconds - this.#range.fromSeconds);
    const title = `only one step ran for ${formatSeconds(seconds)}, ${share} of the time`;
    return this.#section(title, ['wall', 'start', 'cores', 'step'], lines);
  }

  #notes(): string[] {
    const { method, lostRecords } = this.#table;
    const notes = [
      this.#rows.length === 0 && 'No process was seen.',
      (this.#hasLowFigures || method === 'polling') && WHY_LOW[method],
      lostRecords > 0 &&
        `${formatCount(lostRecords)} of the kernel's records were lost, so some rows may be missing.`,
    ];
    return notes.flatMap((note) => (note ? paragraph(note, this.#width) : []));
  }
}

/** The width of the terminal that a descriptor leads to. For a file or a pipe, it is that of COLUMNS, or 120. */
export function summaryWidth(fd: number): number {
  const columns = isatty(fd) ? new WriteStream(fd).columns : Number(process.env.COLUMNS);
  return Number.isInteger(columns) && columns > 0 ? columns : WIDTH_OF_A_LOG;
}

/** The dearest steps, totals by program, who held memory at the peak, and when only one step ran. */
export const formatProcessSummary = (table: ProcessTable, options: ProcessSummaryOptions): string =>
  new ProcessSummary(table, options).render();
