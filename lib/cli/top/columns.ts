import { findGpuHost } from '../../gpu/host.js';
import { HISTORY_LENGTH, type TopEntry, type TopFigures } from './entry.js';

export type TopSubject = 'cgroups' | 'processes';

export interface TopColumn {
  readonly title: string;
  /** Its title in a pipe, if that differs. Scripts read these, so they never change. */
  readonly plainTitle?: string;
  readonly width: number;
  /** On a narrow terminal the highest goes first. */
  readonly dropOrder: number;
  readonly only?: TopSubject;
  /** For a column of text, which is set to the left. */
  text?(entry: TopEntry): string | undefined;
  /** Its field in JSON. A column with none is only drawn on a terminal. */
  readonly field?: string;
  /** Its name for `--sort`. */
  readonly sort?: string;
  /** NaN is an absent value, and Infinity no limit. */
  value(figures: TopFigures, entry: TopEntry): number;
  format(value: number, figures: TopFigures): string;
}

export const SHOWS_GPUS = findGpuHost() !== undefined;

const BARS = '▁▂▃▄▅▆▇█';

export function shortBytes(bytes: number): string {
  let power = 0;
  while (bytes / 1024 ** power >= 999.5) power++;
  const amount = bytes / 1024 ** power;
  return (
    amount.toFixed(power > 0 && amount < 99.95 ? 1 : 0) + (['', 'K', 'M', 'G', 'T', 'P', 'E'][power] ?? '')
  );
}

/** Full height is one core, or the highest value if that is more. Idle is blank. */
export function sparkline(percents: readonly number[]): string {
  const top = Math.max(100, ...percents.filter(Number.isFinite));
  return percents
    .map((percent) => (percent >= 0.05 ? BARS[Math.ceil((percent / top) * BARS.length) - 1] : ' '))
    .join('');
}

const percent = (value: number) => value.toFixed(value < 9999.95 ? 1 : 0);
const memoryLimit = ({ limits }: TopEntry) => limits?.memoryBytes ?? Number.NaN;

const gpuFigure = (field: string) => ({
  field,
  value: ({ gpu }: TopFigures) => (typeof gpu?.[field] === 'number' ? gpu[field] : Number.NaN),
});

// biome-ignore format: one row to a line
const GPU_COLUMNS: readonly TopColumn[] = [
  { title: 'GPU%', width: 6, dropOrder: 2, sort: 'gpu', ...gpuFigure('gpuPercent'), format: percent },
  { title: 'GPU MEM', width: 8, dropOrder: 2, sort: 'gpu-memory', ...gpuFigure('gpuMemoryBytes'), format: shortBytes },
];

/** In the order in which they are shown. The name comes after them all. */
// biome-ignore format: one row to a line
export const COLUMNS: readonly TopColumn[] = [
  { title: 'PID', width: 7, dropOrder: 1, only: 'processes', field: 'pid', sort: 'pid', value: (_, entry) => entry.pid ?? Number.NaN, format: String },
  { title: 'USER', width: 8, dropOrder: 2.5, only: 'processes', text: ({ user }) => user, value: () => 0, format: String },
  { title: 'CPU%', width: 6, dropOrder: 0, field: 'cpuPercent', sort: 'cpu', value: (figures) => figures.cpuPercent, format: percent },
  { title: 'CPU HISTORY', width: HISTORY_LENGTH, dropOrder: 3, value: () => 0, format: (_, figures) => sparkline(figures.cpuHistory) },
  { title: 'CPUS', width: 5, dropOrder: 9, only: 'cgroups', field: 'cpuLimit', value: (_, entry) => entry.limits?.cpus ?? Number.NaN, format: (cpus) => String(Number(cpus.toPrecision(3))) },
  { title: 'MEM', width: 6, dropOrder: 2, field: 'memoryBytes', sort: 'memory', value: (figures) => figures.memoryBytes, format: shortBytes },
  { title: 'LIMIT', width: 6, dropOrder: 8, only: 'cgroups', field: 'memoryLimitBytes', value: (_, entry) => memoryLimit(entry), format: shortBytes },
  { title: 'MEM%', width: 5, dropOrder: 7, only: 'cgroups', field: 'memoryPercent', value: (figures, entry) => Number.isFinite(memoryLimit(entry)) ? (100 * figures.memoryBytes) / memoryLimit(entry) : Number.POSITIVE_INFINITY, format: percent },
  ...(SHOWS_GPUS ? GPU_COLUMNS : []),
  { title: 'READ/s', width: 7, dropOrder: 5, field: 'readBytesPerSecond', sort: 'read', value: (figures) => figures.readBytesPerSecond, format: shortBytes },
  { title: 'WRITE/s', width: 8, dropOrder: 4, only: 'cgroups', field: 'writeBytesPerSecond', sort: 'write', value: (figures) => figures.writeBytesPerSecond, format: shortBytes },
  { title: 'DIRTIED/s', plainTitle: 'WRITE/s', width: 10, dropOrder: 4, only: 'processes', field: 'writeBytesPerSecond', sort: 'write', value: (figures) => figures.writeBytesPerSecond, format: shortBytes },
  { title: 'PROCS', width: 6, dropOrder: 6, field: 'processes', sort: 'processes', value: (figures) => figures.processes, format: String },
  { title: 'THREADS', width: 8, dropOrder: 10, field: 'threads', sort: 'threads', value: (figures) => figures.threads, format: String },
];

export const columnsOf = (subject: TopSubject) => COLUMNS.filter(({ only = subject }) => only === subject);

export const sortsOf = (subject: TopSubject) => [
  ...columnsOf(subject).flatMap(({ sort }) => sort ?? []),
  'name',
];

export const headingOf = (column: TopColumn, title: string) =>
  column.text ? title.padEnd(column.width) : title.padStart(column.width);

/** Makes users' text fill so many cells. What can measure it is slow to load, so the caller supplies it. */
export type Fitter = (text: string, cells: number) => string;

/** It fills the column. */
export function cellOf(column: TopColumn, figures: TopFigures, entry: TopEntry, fit?: Fitter): string {
  if (column.text && fit) return fit(column.text(entry) ?? '-', column.width);
  const value = column.value(figures, entry);
  return (Number.isFinite(value) ? column.format(value, figures) : '-').padStart(column.width);
}
