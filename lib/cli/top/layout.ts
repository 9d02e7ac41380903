import { hostname } from 'node:os';
import { machineCpus } from '../../common/machine-cpus.js';
import { WRITES } from '../../metrics/method.js';
import type { HostFigures } from './cgroup-model.js';
import { cellOf, columnsOf, shortBytes, type TopColumn } from './columns.js';
import { whyAbsent } from './entry.js';
import { fit, widthOf } from './fit.js';
import type { TopPlace, TopRow } from './rows.js';
import type { View } from './view.js';

export interface Line {
  readonly text: string;
  readonly style?: 'title' | 'heading' | 'selected' | 'faint';
}

export interface ScreenSize {
  readonly width: number;
  readonly height: number;
}

const LEAST_NAME_CELLS = 28;
const HINTS = 'q quit  ? help  Tab switch  Enter open  ← back  / filter  < > sort  t tree';
const HELP = `
  ↑ ↓ j k      move; also PgUp, PgDn, Home and End
  Enter →      open: a cgroup's cgroups, then its processes; a process's tree
  p            the processes of the selected cgroup
  ← Esc        go back
  Tab          switch between cgroups and processes
  /            filter by name, path or pid; Esc clears it
  < >          sort by the column to the left or right
  c m n        sort by CPU, memory or name
  r            reverse the order
  t            tree or flat list
  q            quit

  In a tree, each row includes all that is beneath it. 100% CPU is one core.
  A cgroup's MEM includes page cache. A process's is resident memory.
  WRITE/s: ${WRITES.disk.meaning}
  DIRTIED/s: ${WRITES.dirtied.meaning}
  A dash is no limit, or not measured: the line below the table says why.`.split('\n');

function columnsThatFit(place: TopPlace, sort: string, width: number): TopColumn[] {
  const all = columnsOf(place.subject);
  const rank = (column: TopColumn) => (column.sort === sort ? -1 : column.dropOrder);
  let room = width - Math.min(LEAST_NAME_CELLS, width / 2);
  const kept = all
    .toSorted((left, right) => rank(left) - rank(right))
    .filter((column) => {
      room -= column.width + 1;
      return room >= 0;
    });
  return all.filter((column) => kept.includes(column));
}

function describeHost({ cpuPercent, usedBytes, totalBytes, loads }: HostFigures): string {
  const show = (value: number, format: (value: number) => string) =>
    Number.isNaN(value) ? '-' : format(value);
  const cpu = show(cpuPercent, (percent) => `${percent.toFixed(0)}%`);
  const most = Number.isFinite(machineCpus()) ? ` of ${100 * machineCpus()}%` : '';
  const memory = `${show(usedBytes, shortBytes)} of ${show(totalBytes, shortBytes)}`;
  const load = loads.map((value) => show(value, () => value.toFixed(2))).join(' ') || '-';
  return `isometer top  ${hostname()}  CPU ${cpu}${most}  memory ${memory}  load ${load}`;
}

function describePlace({ subject, cgroup, process, filter }: TopPlace): string {
  const where = process ? ` under ${process.pid} ${process.name}` : cgroup ? ` in ${cgroup}` : '';
  return `${subject === 'cgroups' ? 'Cgroups' : 'Processes'}${filter && ` matching "${filter}"`}${where}`;
}

/** The whole name, and why the first absent figure is absent. */
function describeRow({ entry, figures }: TopRow, columns: readonly TopColumn[]): string {
  const [reason] = columns.flatMap((column) => {
    const why =
      column.field && Number.isNaN(column.value(figures, entry)) && whyAbsent(column.field, figures, entry);
    return why ? `  (${column.title}: ${why})` : [];
  });
  return (entry.path ?? `${entry.pid} ${entry.name}`) + (reason ?? '');
}

/** In a deep tree, the outer branches give way to the name. */
function nameOf({ entry, branches }: TopRow, isFlat: boolean, cells: number): string {
  if (isFlat && entry.path !== undefined) {
    const inside = entry.path.slice(0, entry.path.lastIndexOf('/'));
    return inside ? `${entry.name}  in ${inside}` : entry.name;
  }
  const room = Math.max(cells >> 1, 3);
  return (branches.length > room ? `…${branches.slice(1 - room)}` : branches) + entry.name;
}

function table(view: View, columns: readonly TopColumn[], { width, height }: ScreenSize): Line[] {
  const { sort, isReversed, isFlat } = view.ordering;
  const arrow = (sort === 'name' || sort === 'pid') !== isReversed ? '↑' : '↓';
  const join = (cell: (column: TopColumn) => string) =>
    columns.map((column) => `${cell(column).padStart(column.width)} `).join('');
  const titles = join((column) => (column.sort === sort ? arrow : '') + column.title);
  const lines = view.page(height - 1).map(
    (row): Line => ({
      text: `${join((column) => cellOf(column, row.figures, row.entry))} ${nameOf(row, isFlat, width - titles.length)}`,
      style: row === view.selected ? 'selected' : undefined,
    }),
  );
  const empty = view.place.filter ? '  Nothing matches. Esc clears the filter.' : '  Nothing is here now.';
  return [
    { text: `${titles} NAME${sort === 'name' ? arrow : ''}`, style: 'heading' },
    ...(lines.length > 0 ? lines : [{ text: empty }]),
  ];
}

function gpusThatFit(gpus: readonly string[], room: number): readonly string[] {
  if (room <= 0) return [];
  if (gpus.length <= room) return gpus;
  return [...gpus.slice(0, room - 1), `${gpus.length - room + 1} GPUs do not fit in this window`];
}

/** Exactly `height` lines of exactly `width` cells. */
export function layOut(
  view: View,
  host: HostFigures,
  { width, height }: ScreenSize,
  gpus: readonly string[] = [],
): Line[] {
  const { place, mode, selected, rows, ordering } = view;
  const columns = columnsThatFit(place, ordering.sort, width);
  const count = `  ${ordering.isFlat ? 'flat' : 'tree totals'}  ${Math.min(view.position, rows.length)}/${rows.length}`;
  const top: Line[] = [
    { text: describeHost(host), style: 'title' },
    ...gpusThatFit(gpus, (height - 8) >> 1).map((text) => ({ text })),
    { text: fit(describePlace(place), width - widthOf(count)) + count },
  ];
  const prompt = {
    browsing: HINTS,
    filtering: `Filter: ${place.filter}▏  Enter keeps it, Esc clears it`,
    help: 'Press any key.',
  }[mode];
  const bottom: Line[] = [
    { text: selected && mode !== 'help' ? describeRow(selected, columns) : '' },
    { text: prompt, style: mode === 'browsing' ? 'faint' : 'title' },
  ];
  const [above, below] = height >= 8 ? [top, bottom] : [[], bottom.slice(height >= 3 ? 1 : 2)];
  const room = height - above.length - below.length;
  const body: Line[] =
    mode === 'help' ? HELP.map((text) => ({ text })) : table(view, columns, { width, height: room });
  const middle = Array.from({ length: room }, (_, index) => body[index] ?? { text: '' });
  return [...above, ...middle, ...below].map(({ text, style }) => ({ text: fit(text, width), style }));
}
