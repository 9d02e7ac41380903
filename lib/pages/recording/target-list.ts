import { formatQuantity } from '../../export/quantity.js';
import type { GroupData, TargetData } from '../../export/recording-data.js';
import { element } from '../dom.js';
import type { TargetChoice } from './view.js';

/** A longer list is slow to draw, and the filter finds the rest. */
const MOST_ROWS = 500;

/** Chooses the targets to draw. Call `markChosen` when the choice has changed. */
export function targetList({ targets, series }: GroupData, choice: TargetChoice) {
  const orders = series.flatMap(({ name, unit }, index) =>
    targets.some(({ lines }) => lines[index])
      ? (['mean', 'peak'] as const).map((figure) => ({ name, unit, index, figure }))
      : [],
  );
  const filter = element('input', {
    type: 'search',
    placeholder: 'Filter targets',
    ariaLabel: 'Filter targets',
    oninput: draw,
  });
  const options = orders.map(({ name, figure }) => element('option', {}, `By ${figure} ${name}`));
  const order = element('select', { ariaLabel: 'Sort targets', onchange: draw }, ...options);
  const list = element('div', { className: 'targets' });
  const boxes = new Map<TargetData, HTMLInputElement>();

  function draw(): void {
    const { index = 0, figure = 'mean', unit = '' } = orders[order.selectedIndex] ?? {};
    const figureOf = ({ lines }: TargetData) => lines[index]?.[figure];
    const found = targets
      .filter(({ label }) => label.toLowerCase().includes(filter.value.toLowerCase()))
      .sort((a, b) => (figureOf(b) ?? -1) - (figureOf(a) ?? -1));
    boxes.clear();
    const rows = found.slice(0, MOST_ROWS).map((target) => {
      const box = element('input', { type: 'checkbox', onchange: () => choice.toggle(target) });
      const value = figureOf(target);
      boxes.set(target, box);
      return element(
        'label',
        { title: target.label },
        box,
        element('span', { className: 'name' }, element('bdi', {}, target.label)),
        element('span', { className: 'muted' }, value === undefined ? 'absent' : formatQuantity(value, unit)),
      );
    });
    const more = found.length - rows.length;
    list.replaceChildren(...rows, more > 0 ? `and ${more} more` : '');
    markChosen();
  }

  function markChosen(): void {
    for (const [target, box] of boxes) {
      box.checked = choice.shown.has(target);
      box.style.accentColor = choice.shown.get(target) ?? '';
    }
  }

  draw();
  return { node: element('aside', { className: 'card' }, filter, order, list), markChosen };
}
