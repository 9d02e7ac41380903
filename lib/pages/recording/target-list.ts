import { formatQuantity } from '../../export/quantity.js';
import type { TargetData } from '../../export/recording-data.js';
import { formatCount } from '../../metrics/format.js';
import { element } from '../dom.js';
import { nameOf } from './legend.js';
import type { PanelContext } from './panel.js';

/** A longer list is slow to draw, and the filter finds the rest. */
const MOST_ROWS = 500;
/** As in recording.css. In a narrower window the list is above the charts, and starts closed. */
const BESIDE_CHARTS = '(min-width: 1101px)';

/** Ticks the targets to draw. Call `draw` when the view has changed, and `markTicked` when the choice has. */
export function targetList({ group: { targets, series }, choice, figures }: PanelContext) {
  const orders = series.flatMap(({ title, unit }, index) =>
    (['mean', 'peak'] as const).map((figure) => ({ title, unit, index, figure })),
  );
  const filter = element('input', {
    type: 'search',
    placeholder: 'Filter targets',
    ariaLabel: 'Filter targets',
    oninput: draw,
  });
  const options = orders.map(({ title, figure }) => element('option', {}, `${title}: ${figure}`));
  const order = element('select', { ariaLabel: 'Sort targets', onchange: draw }, ...options);
  const list = element('div', { className: 'targets' });
  const hint = element('p', { className: 'muted' });
  const clear = element('button', { className: 'link', onclick: () => choice.clear() }, 'Untick all');
  const boxes = new Map<TargetData, HTMLInputElement>();

  function draw(): void {
    const { index = 0, figure = 'mean', unit = '' } = orders[order.selectedIndex] ?? {};
    const figuresOf = ({ lines }: TargetData) => figures.of(lines[index]);
    const found = targets
      .filter(({ label }) => label.toLowerCase().includes(filter.value.toLowerCase()))
      .sort((a, b) => (figuresOf(b)?.[figure] ?? -1) - (figuresOf(a)?.[figure] ?? -1));
    boxes.clear();
    const rows = found.slice(0, MOST_ROWS).map((target) => {
      const box = element('input', { type: 'checkbox', onchange: () => choice.toggle(target) });
      const inView = figuresOf(target);
      const value = inView ? `${inView.isRough ? '≈' : ''}${formatQuantity(inView[figure], unit)}` : 'absent';
      boxes.set(target, box);
      return element('label', {}, box, nameOf(target.label), element('span', { className: 'muted' }, value));
    });
    const more = found.length - rows.length;
    list.replaceChildren(...rows, more > 0 ? `and ${more} more` : '');
    markTicked();
  }

  function markTicked(): void {
    const { ticked } = choice;
    for (const [target, box] of boxes) box.checked = ticked.has(target);
    hint.replaceChildren(
      ...(ticked.size > 0 ? [`${ticked.size} ticked. `, clear] : ['Tick some to draw those in every chart.']),
    );
  }

  draw();
  const summary = element('summary', {}, `Choose among ${formatCount(targets.length)} targets`);
  const body = element('div', { className: 'chooser' }, filter, order, hint, list);
  const details = element('details', { open: matchMedia(BESIDE_CHARTS).matches }, summary, body);
  return { node: element('aside', { className: 'card' }, details), draw, markTicked };
}
