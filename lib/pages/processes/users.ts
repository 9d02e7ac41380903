// The table of who used the range in view.
import { printable } from '../../common/text.js';
import { formatOffset } from '../../export/quantity.js';
import { formatBytes, formatCount, formatSeconds } from '../../metrics/format.js';
import type { ProcessRow, ProcessTable } from '../../metrics/process-table.js';
import { type MemoryPeak, memoryPeak } from '../../processes/memory-peak.js';
import { type ProcessFigure, totalsByProgram } from '../../processes/programs.js';
import { unaccountedCpuWithin, useWithin } from '../../processes/use.js';
import { element, swatch } from '../dom.js';
import type { TimeView } from '../recording/view.js';
import type { Bar } from './bars.js';
import { absenceOf, FIGURES } from './figures.js';
import type { BarLabels } from './labels.js';

const FIRST_ROWS = 10;
const MORE_ROWS = 50;
const LETTER_PIXELS = 7.5;
/** With more rows and spans than this, the table waits until a zoom has paused, so that it does not slow the zoom. */
const MOST_AT_ONCE = 5000;
const PAUSE_MS = 150;

/** The ways to list them, with what the columns of a count and of memory then hold. */
const LISTS = [
  { title: 'By process', count: 'pid', memory: 'peak memory' },
  { title: 'By program', count: 'processes', memory: 'largest' },
  { title: 'At the memory peak', count: 'pid', memory: 'held then' },
] as const;
const [, BY_PROGRAM, AT_PEAK] = LISTS;

export interface UsersContext {
  readonly table: ProcessTable;
  readonly view: TimeView;
  readonly bars: ReadonlyMap<number, Bar>;
  readonly colors: ReadonlyMap<string, string>;
  readonly labels: BarLabels;
  onProcess(bar: Bar): void;
  onProgram(program: string): void;
}

type Figures = Pick<ProcessRow, ProcessFigure | 'unavailable'> & { atLeast?: Iterable<ProcessFigure> };
type Order = ProcessFigure | 'count';

export class UsersTable {
  readonly #context: UsersContext;
  readonly #heading = element('h2');
  readonly #grouping = element(
    'select',
    { ariaLabel: 'List', onchange: () => this.#changeList() },
    ...LISTS.map(({ title }) => element('option', {}, title)),
  );
  readonly #headings = new Map<Order, HTMLElement>();
  readonly #body = element('tbody');
  readonly #more = element('button', { className: 'link' });
  readonly #total = element('p');
  readonly node = element('section', { className: 'users', ariaLabel: 'Who used the range' });
  /** Those that lived in the range, with their use within it. */
  #rows: readonly ProcessRow[] = [];
  #unaccountedSeconds: number | undefined;
  #list: (typeof LISTS)[number] = LISTS[0];
  #peak: MemoryPeak | undefined;
  #matches: Uint8Array | undefined;
  #order: Order = 'cpuSeconds';
  #sign = 1;
  #length = FIRST_ROWS;

  constructor(parent: HTMLElement, context: UsersContext) {
    const { table, view } = context;
    this.#context = context;
    for (const { field, title } of [{ field: 'count', title: '' } as const, ...FIGURES]) {
      const button = element('button', { onclick: () => this.#sortBy(field) }, title);
      this.#headings.set(field, element('th', { className: field }, button));
    }
    this.#more.onclick = () => {
      this.#length += MORE_ROWS;
      this.#draw();
    };
    const head = element('tr', {}, element('th', {}, this.#grouping), ...this.#headings.values());
    const list = element('table', {}, element('thead', {}, head), this.#body);
    this.node.append(this.#heading, this.#total, list, this.#more);
    parent.append(this.node);

    let timer: number | undefined;
    view.onZoom(() => {
      if (table.rows.length + table.spans.length <= MOST_AT_ONCE) return this.#measure();
      this.node.ariaBusy = 'true';
      clearTimeout(timer);
      timer = setTimeout(() => this.#measure(), PAUSE_MS);
    });
    this.#measure();
    let width = this.node.clientWidth;
    new ResizeObserver(() => {
      if (width !== this.node.clientWidth) requestAnimationFrame(() => this.#draw());
      width = this.node.clientWidth;
    }).observe(this.node);
  }

  /** Lists only the bars that match. */
  setMatches(matches: Uint8Array | undefined): void {
    this.#matches = matches;
    this.#draw();
  }

  #changeList(): void {
    this.#list = LISTS[this.#grouping.selectedIndex] ?? LISTS[0];
    if (this.#list === AT_PEAK) [this.#order, this.#sign] = ['peakRssBytes', 1];
    this.#measure();
  }

  #sortBy(order: Order): void {
    this.#sign = order === this.#order ? -this.#sign : 1;
    this.#order = order;
    this.#draw();
  }

  #measure(): void {
    const { table, view } = this.#context;
    const [fromSeconds, toSeconds] = view.range;
    // The rows are already cut to the whole of the page.
    const isWhole = view.range === view.whole;
    this.#rows = isWhole ? table.rows : useWithin(table, { fromSeconds, toSeconds });
    this.#peak = this.#list === AT_PEAK ? memoryPeak(table, { fromSeconds, toSeconds }) : undefined;
    if (this.#list === AT_PEAK) this.#rows = holdersOf(this.#peak, this.#rows);
    this.#unaccountedSeconds = isWhole
      ? table.unaccountedCpuSeconds
      : unaccountedCpuWithin(table, { fromSeconds, toSeconds });
    this.#heading.textContent = `Who used ${formatOffset(fromSeconds)} to ${formatOffset(toSeconds)}`;
    this.#length = FIRST_ROWS;
    this.node.ariaBusy = 'false';
    this.#draw();
  }

  #draw(): void {
    const { bars, colors, labels, onProcess, onProgram } = this.#context;
    const matches = this.#matches;
    const barOf = ({ id }: ProcessRow) => bars.get(id) as Bar;
    const rows = matches ? this.#rows.filter((row) => matches[barOf(row).index]) : this.#rows;
    for (const [order, heading] of this.#headings)
      heading.ariaSort = order !== this.#order ? null : this.#sign > 0 ? 'descending' : 'ascending';
    this.#headings.get('count')?.firstElementChild?.replaceChildren(this.#list.count);
    this.#headings.get('peakRssBytes')?.firstElementChild?.replaceChildren(this.#list.memory);
    this.#total.textContent = this.#list === AT_PEAK ? this.#describePeak(rows) : this.#describeCpu(rows);
    const totals = this.#list === BY_PROGRAM ? totalsByProgram(rows) : undefined;
    let mostSeconds = 0;
    for (const { cpuSeconds = 0 } of totals ?? rows) mostSeconds = Math.max(mostSeconds, cpuSeconds);

    const line = (color: string, name: HTMLElement, count: string, figures: Figures) => {
      const label = element('td', {}, element('div', { className: 'label' }, swatch(color), name));
      const share = (figures.cpuSeconds ?? 0) / mostSeconds || 0;
      const cells = FIGURES.map((figure) => cellOf(figures, figure));
      cells[0]?.style.setProperty('--share', `${100 * share}%`);
      return element('tr', {}, label, element('td', { className: 'count' }, count), ...cells);
    };
    const letters = Math.floor((this.#grouping.parentElement as HTMLElement).clientWidth / LETTER_PIXELS) - 2;
    const lines = totals
      ? this.#firstOf(totals, ({ processes }) => processes).map((total) => {
          const { program, processes } = total;
          const name = element('button', { onclick: () => onProgram(program) }, printable(program));
          return line(colors.get(program) as string, name, formatCount(processes), total);
        })
      : this.#firstOf(rows, ({ pid }) => pid).map((row) => {
          const bar = barOf(row);
          const name = element(
            'button',
            { className: bar.hasFailed ? 'failed' : '', onclick: () => onProcess(bar) },
            labels.within(bar, Math.max(letters, 12)),
          );
          return line(bar.color, name, `${row.pid}`, row);
        });
    this.#body.replaceChildren(...lines);
  }

  /** The first in the chosen order. Those without the figure come last either way. */
  #firstOf<Item extends Figures>(items: readonly Item[], countOf: (item: Item) => number): Item[] {
    const order = this.#order;
    const keys = new Float64Array(items.length);
    items.forEach((item, at) => {
      const value = order === 'count' ? countOf(item) : item[order];
      keys[at] = value === undefined ? Number.MAX_VALUE : -this.#sign * value;
    });
    const last = keys.toSorted()[Math.min(this.#length, items.length) - 1] as number;
    const places = items.map((_, at) => at).filter((at) => (keys[at] as number) <= last);
    const rest = items.length - this.#length;
    this.#more.hidden = rest <= 0;
    this.#more.textContent = `Show more (${formatCount(rest)} left)`;
    return places
      .sort((a, b) => (keys[a] as number) - (keys[b] as number))
      .slice(0, this.#length)
      .map((at) => items[at] as Item);
  }

  #counted({ length }: readonly ProcessRow[]): string {
    return `${formatCount(length)} ${this.#matches ? 'matching ' : ''}process${length === 1 ? '' : 'es'}`;
  }

  #describeCpu(rows: readonly ProcessRow[]): string {
    const seconds = rows.reduce((sum, { cpuSeconds = 0 }) => sum + cpuSeconds, 0);
    const isLow = rows.some((row) => row.cpuSeconds === undefined || row.atLeast?.includes('cpuSeconds'));
    const isKnown = rows.some((row) => row.cpuSeconds !== undefined);
    const used = isKnown ? ` used ${isLow ? 'at least ' : ''}${formatSeconds(seconds)} of CPU time.` : '.';
    const other = this.#matches ? undefined : this.#unaccountedSeconds;
    return `${this.#counted(rows)}${used}${other ? ` No row accounts for another ${formatSeconds(other)}.` : ''}`;
  }

  #describePeak(rows: readonly ProcessRow[]): string {
    if (!this.#peak) return 'No memory was read.';
    const { atSeconds, missed } = this.#peak;
    const bytes = rows.reduce((sum, { peakRssBytes = 0 }) => sum + peakRssBytes, 0);
    const held = `At ${formatOffset(atSeconds)}, ${this.#counted(rows)} had ${formatBytes(bytes)} resident.`;
    if (!missed) return held;
    const who = `${printable(missed.name)} (${missed.pid})`;
    return `${held} Between two readings, ${who} alone reached ${formatBytes(missed.peakRssBytes ?? 0)}.`;
  }
}

/** The rows that held memory at a peak, with what they held then in place of their own peak. */
function holdersOf(peak: MemoryPeak | undefined, rows: readonly ProcessRow[]): ProcessRow[] {
  const held = new Map(peak?.holders.map(({ row, rssBytes }) => [row.id, rssBytes]));
  return rows
    .filter(({ id }) => held.has(id))
    .map((row) => ({
      ...row,
      peakRssBytes: held.get(row.id),
      atLeast: row.atLeast?.filter((field) => field !== 'peakRssBytes'),
    }));
}

function cellOf(figures: Figures, { field, format }: (typeof FIGURES)[number]): HTMLElement {
  const value = figures[field];
  if (value === undefined)
    return element('td', { className: `${field} muted`, title: absenceOf(figures, field) }, 'unknown');
  const isLow = [...(figures.atLeast ?? [])].includes(field);
  return element('td', { className: field }, `${isLow ? '≥ ' : ''}${format(value)}`);
}
