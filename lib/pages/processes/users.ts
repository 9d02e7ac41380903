// The table of who used the range in view.
import { printable } from '../../common/text.js';
import { formatOffset } from '../../export/quantity.js';
import { formatCount, formatSeconds } from '../../metrics/format.js';
import type { ProcessRow, ProcessTable } from '../../metrics/process-table.js';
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
    { ariaLabel: 'Group', onchange: () => this.#draw() },
    element('option', {}, 'By process'),
    element('option', {}, 'By program'),
  );
  readonly #headings = new Map<Order, HTMLElement>();
  readonly #body = element('tbody');
  readonly #more = element('button', { className: 'link' });
  readonly #total = element('p');
  readonly node = element('section', { className: 'users', ariaLabel: 'Who used the range' });
  /** Those that lived in the range, with their use within it. */
  #rows: readonly ProcessRow[] = [];
  #unaccountedSeconds: number | undefined;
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
    const isByProgram = this.#grouping.selectedIndex === 1;
    for (const [order, heading] of this.#headings)
      heading.ariaSort = order !== this.#order ? null : this.#sign > 0 ? 'descending' : 'ascending';
    this.#headings.get('count')?.firstElementChild?.replaceChildren(isByProgram ? 'processes' : 'pid');
    this.#drawTotal(rows);
    const totals = isByProgram ? totalsByProgram(rows) : undefined;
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

  #drawTotal(rows: readonly ProcessRow[]): void {
    const seconds = rows.reduce((sum, { cpuSeconds = 0 }) => sum + cpuSeconds, 0);
    const isLow = rows.some((row) => row.cpuSeconds === undefined || row.atLeast?.includes('cpuSeconds'));
    const isKnown = rows.some((row) => row.cpuSeconds !== undefined);
    const who = `${formatCount(rows.length)} ${this.#matches ? 'matching ' : ''}process${rows.length === 1 ? '' : 'es'}`;
    const used = isKnown ? ` used ${isLow ? 'at least ' : ''}${formatSeconds(seconds)} of CPU time.` : '.';
    const other = this.#matches ? undefined : this.#unaccountedSeconds;
    this.#total.textContent = `${who}${used}${other ? ` No row accounts for another ${formatSeconds(other)}.` : ''}`;
  }
}

function cellOf(figures: Figures, { field, format }: (typeof FIGURES)[number]): HTMLElement {
  const value = figures[field];
  if (value === undefined)
    return element('td', { className: `${field} muted`, title: absenceOf(figures, field) }, 'unknown');
  const isLow = [...(figures.atLeast ?? [])].includes(field);
  return element('td', { className: field }, `${isLow ? '≥ ' : ''}${format(value)}`);
}
