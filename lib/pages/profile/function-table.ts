import { formatShare } from '../../export/quantity.js';
import { formatCount } from '../../metrics/format.js';
import type { Frame } from '../../profile/model.js';
import { placeOf } from '../../profile/names.js';
import { element, shortened, swatch } from '../dom.js';
import type { CallTree } from './call-tree.js';
import { callerRows, type FunctionRow, functionRows } from './function-rows.js';
import type { Showing } from './selection.js';
import { formatChange, formatWeight, kindOf, nameWithin, wholeNameOf, wholePlaceOf } from './wording.js';

const ROWS_AT_ONCE = 50;
const INDENT_PIXELS = 10;
const MOST_INDENTS = 12;
const LEAST_NAME_PIXELS = 200;

const COLUMNS = [
  { order: 'name', title: 'Function', hint: 'Open one to see its callers' },
  { order: 'self', title: 'self', hint: 'In the function itself' },
  { order: 'total', title: 'total', hint: 'In the function and in all that it called' },
  { order: 'selfChange', title: 'Δ self', hint: 'Its share here less its share in the rest, in points' },
  { order: 'totalChange', title: 'Δ total', hint: 'The same for its total' },
] as const;
type Order = (typeof COLUMNS)[number]['order'];

/** The bottom-up table: each function, and beneath it its callers. */
export class FunctionTable {
  readonly node = element('div', { className: 'functions' });
  readonly #tree: CallTree;
  readonly #onFunction: (frame: number) => void;
  readonly #headings = COLUMNS.map(({ order, title, hint }) =>
    element(
      'th',
      { className: order },
      element('button', { title: hint, onclick: () => this.#sortBy(order) }, title),
    ),
  );
  readonly #body = element('tbody');
  /** How many callers are listed under each open row, by its path. The empty path is for the functions. */
  readonly #open = new Map<string, number>();
  #showing: Showing | undefined;
  #order: Order = 'self';
  #sign = 1;
  #namePixels = 0;

  constructor(tree: CallTree, onFunction: (frame: number) => void) {
    this.#tree = tree;
    this.#onFunction = onFunction;
    const head = element('thead', {}, element('tr', {}, ...this.#headings));
    this.node.append(element('table', { ariaLabel: 'Functions' }, head, this.#body));
  }

  show(showing: Showing): void {
    if (showing.chosen !== this.#showing?.chosen) {
      this.#open.clear();
      this.node.scrollTop = 0;
    }
    if (!showing.rest && this.#order.endsWith('Change')) [this.#order, this.#sign] = ['self', 1];
    this.#showing = showing;
    this.#draw();
  }

  #sortBy(order: Order): void {
    this.#sign = order === this.#order ? -this.#sign : 1;
    this.#order = order;
    this.#draw();
  }

  #draw(): void {
    const showing = this.#showing as Showing;
    const { matches, culprit, rest } = showing;
    COLUMNS.forEach(({ order }, index) => {
      const heading = this.#headings[index] as HTMLElement;
      const isFalling = this.#sign > 0 !== (order === 'name');
      heading.ariaSort = order !== this.#order ? null : isFalling ? 'descending' : 'ascending';
      heading.hidden = !rest && order.endsWith('Change');
    });
    this.node.classList.toggle('compared', rest !== undefined);
    this.#namePixels = Math.max((this.#headings[0] as HTMLElement).clientWidth - 40, LEAST_NAME_PIXELS);
    const rows = functionRows(this.#tree, showing).filter(
      ({ path: [frame = 0] }) => !matches || culprit !== undefined || matches[frame],
    );
    // The buttons are made anew, so the focus would otherwise be lost.
    const { name: focused } = document.activeElement as HTMLButtonElement;
    this.#body.replaceChildren(...this.#lines(rows, []));
    if (focused) this.#body.querySelector<HTMLElement>(`[name="${focused}"]`)?.focus();
  }

  #lines(rows: FunctionRow[], path: readonly number[]): HTMLElement[] {
    const order = this.#order;
    const nameOf = (row: FunctionRow) => this.#frameOf(row).name;
    const compare = (a: FunctionRow, b: FunctionRow) =>
      order === 'name' ? (nameOf(a) < nameOf(b) ? -1 : 1) : b[order] - a[order] || b.total - a.total;
    const length = this.#open.get(`${path}`) ?? ROWS_AT_ONCE;
    const lines = rows
      .sort((a, b) => this.#sign * compare(a, b))
      .slice(0, length)
      .flatMap((row) => {
        if (!this.#open.has(`${row.path}`)) return this.#line(row);
        const callers = callerRows(this.#tree, this.#showing as Showing, row.path);
        return [this.#line(row), ...this.#lines(callers, row.path)];
      });
    if (rows.length <= length) return lines;
    const onclick = () => {
      this.#open.set(`${path}`, length + ROWS_AT_ONCE);
      this.#draw();
    };
    const words = `Show more (${formatCount(rows.length - length)} left)`;
    const more = element('button', { className: 'link', name: `more ${path}`, onclick }, words);
    return [...lines, element('tr', {}, element('td', {}, indented(path.length, more)))];
  }

  #frameOf({ path }: FunctionRow): Frame {
    return this.#tree.frames[path.at(-1) as number] as Frame;
  }

  #line(row: FunctionRow): HTMLElement {
    const tree = this.#tree;
    const { chosen, rest, culprit } = this.#showing as Showing;
    const [key, index, frame] = [`${row.path}`, row.path.at(-1) as number, this.#frameOf(row)];
    const kind = kindOf(tree, index);
    const name = kind === 'native' ? nameWithin(frame, this.#namePixels) : shortened(frame.name);
    const opener = element('button', {
      className: 'opener',
      name: `open ${key}`,
      ariaLabel: `Callers of ${name}`,
      ariaExpanded: `${this.#open.has(key)}`,
      disabled: kind === 'process',
      onclick: () => {
        if (!this.#open.delete(key)) this.#open.set(key, ROWS_AT_ONCE);
        this.#draw();
      },
    });
    const label = element(
      'button',
      {
        name: `show ${key}`,
        title: `${wholeNameOf(frame)}\n${wholePlaceOf(frame)}`.trim(),
        ariaPressed: `${index === culprit}`,
        onclick: () => this.#onFunction(index),
      },
      element('bdi', {}, name),
      ' ',
      element('span', { className: 'muted' }, shortened(placeOf(frame) ?? '')),
    );
    const amounts = [row.self, row.total].map((weight) => {
      const share = element('span', { className: 'share' }, formatShare(weight / chosen.whole));
      share.style.setProperty('--share', `${(100 * weight) / chosen.whole}%`);
      return element(
        'td',
        {},
        element('span', { className: 'muted amount' }, formatWeight(tree, weight)),
        ' ',
        share,
      );
    });
    const changes = (rest ? [row.selfChange, row.totalChange] : [])
      .map(formatChange)
      .map((text) =>
        element('td', { className: { '+': 'more', '−': 'less' }[text.charAt(0)] ?? 'muted' }, text),
      );
    const first = indented(row.path.length - 1, opener, swatch(`var(--${kind})`), label);
    return element('tr', {}, element('td', {}, first), ...amounts, ...changes);
  }
}

function indented(depth: number, ...children: HTMLElement[]): HTMLElement {
  const node = element('div', { className: 'label' }, ...children);
  node.style.paddingLeft = `${INDENT_PIXELS * Math.min(depth, MOST_INDENTS)}px`;
  return node;
}
