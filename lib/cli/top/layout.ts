import { labelRunsIn } from '../../cgroup/run-names.js';
import { WRITES } from '../../metrics/method.js';
import { cellOf, columnsOf, headingOf, type TopColumn } from './columns.js';
import { type Labelling, whyAbsent } from './entry.js';
import { fit, type Line, type ScreenSize, widthOf, wrap } from './fit.js';
import { headerOf } from './header.js';
import type { HostFigures } from './host-model.js';
import type { TopPlace, TopRow } from './rows.js';
import type { View } from './view.js';

const LEAST_NAME_CELLS = 28;
/** From this height a command line has two lines below the table. */
const TALL_LINES = 20;
const HINTS = 'q quit  ? help  Tab switch  Enter open  ← back  / filter  < > sort  t tree';
const PROCESS_HINTS = 'q quit  ? help  Tab switch  Enter open  / filter  t tree  H threads  a names';
const HELP = `  ↑ ↓ j k      move; also PgUp, PgDn, Home and End
  Enter →      open: a cgroup's cgroups, then its processes; a process's tree
  p            the processes of the selected cgroup
  ← Esc        go back
  Tab          switch between cgroups and processes
  /            filter by name, command line, path or pid; Esc clears it
  < >          sort by the column to the left or right
  c m n r      sort by CPU, memory or name; reverse the order
  t            tree or flat list
  H            threads, shown as {name}
  a            command lines or names
  1            the meter of each CPU: █ is user time, and ▒ system time
  q            quit

  In a tree, each row includes all that is beneath it. 100% CPU is one core.
  (exited) is what the processes that ended since the last update used in it.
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

function describePlace({ subject, cgroup, process, filter }: TopPlace): string {
  const where = process
    ? ` under ${process.pid} ${process.name}`
    : cgroup
      ? ` in ${labelRunsIn(cgroup)}`
      : '';
  return `${subject === 'cgroups' ? 'Cgroups' : 'Processes'}${filter && ` matching "${filter}"`}${where}`;
}

/** The whole name, and why the first absent figure is absent. */
function describeRow({ entry, figures }: TopRow, columns: readonly TopColumn[], size: ScreenSize): string[] {
  const [reason] = columns.flatMap((column) => {
    const why =
      column.field && Number.isNaN(column.value(figures, entry)) && whyAbsent(column.field, figures, entry);
    return why ? `(${column.title}: ${why})` : [];
  });
  const { width, height } = size;
  if (!reason || entry.kind === 'thread') return wrap(entry.detail, width, height);
  if (height > 1) return [...wrap(entry.detail, width, height - 1), reason];
  return [
    `${entry.kind === 'process' ? `${entry.pid} ${entry.name}` : (entry.path ?? entry.name)}  ${reason}`,
  ];
}

/** In a deep tree, the outer branches give way to the name. */
function nameOf({ entry, branches }: TopRow, labelling: Labelling, cells: number): string {
  const room = Math.max(cells >> 1, 3);
  return (branches.length > room ? `…${branches.slice(1 - room)}` : branches) + entry.label(labelling);
}

function table(view: View, columns: readonly TopColumn[], { width, height }: ScreenSize): Line[] {
  const { sort, isReversed, showsArguments } = view.ordering;
  const last = showsArguments && view.place.subject === 'processes' ? 'COMMAND' : 'NAME';
  const arrow = (sort === 'name' || sort === 'pid') !== isReversed ? '↑' : '↓';
  const join = (cell: (column: TopColumn) => string) => columns.map((column) => `${cell(column)} `).join('');
  const titles = join((column) => headingOf(column, (column.sort === sort ? arrow : '') + column.title));
  const lines = view.page(height - 1).map(
    (row): Line => ({
      text: `${join((column) => cellOf(column, row.figures, row.entry, fit))} ${nameOf(row, view.ordering, width - titles.length)}`,
      style: row === view.selected ? 'selected' : undefined,
    }),
  );
  const empty = view.place.filter ? '  Nothing matches. Esc clears the filter.' : '  Nothing is here now.';
  return [
    { text: `${titles} ${last}${sort === 'name' ? arrow : ''}`, style: 'heading' },
    ...(lines.length > 0 ? lines : [{ text: empty }]),
  ];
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
    ...headerOf(view.showsCpus ? host : { ...host, cpus: [] }, gpus, { width, height }),
    ...(view.warning ? [{ text: view.warning }] : []),
    { text: fit(describePlace(place), width - widthOf(count)) + count },
  ];
  const prompt = {
    browsing: place.subject === 'processes' ? PROCESS_HINTS : HINTS,
    filtering: `Filter: ${place.filter}▏  Enter keeps it, Esc clears it`,
    help: 'Press any key.',
  }[mode];
  const detailSize = { width, height: place.subject === 'processes' && height >= TALL_LINES ? 2 : 1 };
  const details = selected ? describeRow(selected, columns, detailSize) : wrap('', width, detailSize.height);
  const bottom: Line[] = [
    ...details.map((text) => ({ text })),
    { text: prompt, style: mode === 'browsing' ? 'faint' : 'title' },
  ];
  const isWhole = height >= 8 && mode !== 'help';
  const [above, below] = isWhole ? [top, bottom] : [[], height >= 3 ? bottom.slice(-1) : []];
  const room = height - above.length - below.length;
  const body: Line[] =
    mode === 'help' ? HELP.map((text) => ({ text })) : table(view, columns, { width, height: room });
  const middle = Array.from({ length: room }, (_, index) => body[index] ?? { text: '' });
  return [...above, ...middle, ...below].map(({ text, style }) => ({ text: fit(text, width), style }));
}
