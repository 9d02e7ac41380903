import { formatQuantity } from '../../export/quantity.js';
import { element } from '../dom.js';
import type { TargetChoice } from '../recording/choice.js';
import { type Figure, latest, type Model, type Track } from './model.js';

/** A longer list is slow to draw, and the filter finds the rest. */
const MOST_ROWS = 300;
const KINDS = ['host', 'container', 'cgroup'];
const ORDERS: readonly [string, Figure | undefined][] = [
  ['By CPU', 'cpu'],
  ['By memory', 'memory'],
  ['By name', undefined],
];

const format = (value: number, unit: string) => (Number.isNaN(value) ? '–' : formatQuantity(value, unit));

/** Every workload with its CPU and memory now. It chooses what is drawn. */
export function trackList(choice: TargetChoice<string>, onChange: () => void) {
  const filter = element('input', {
    type: 'search',
    placeholder: 'Filter',
    ariaLabel: 'Filter workloads',
    oninput: onChange,
  });
  const order = element(
    'select',
    { ariaLabel: 'Sort workloads', onchange: onChange },
    ...ORDERS.map(([text]) => element('option', {}, text)),
  );
  const list = element('div', { className: 'targets' });
  const more = element('div', { className: 'muted' });
  const rows = new WeakMap<Track, ReturnType<typeof makeRow>>();

  function makeRow({ id, label, kind }: Track) {
    const box = element('input', { type: 'checkbox', onchange: () => choice.toggle(id) });
    const [cpu, memory] = [
      element('span', { className: 'figure' }),
      element('span', { className: 'figure wide' }),
    ];
    const name = element('span', { className: `name ${kind}` }, element('bdi', {}, label));
    return { node: element('label', { title: id }, box, name, cpu, memory), box, cpu, memory };
  }

  function drawRow(track: Track): HTMLElement {
    const row = rows.get(track) ?? makeRow(track);
    rows.set(track, row);
    row.box.checked = choice.ticked.has(track.id);
    row.cpu.textContent = track.hasEnded ? 'ended' : format(latest(track, 'cpu'), 'ratio');
    row.memory.textContent = format(latest(track, 'memory'), 'bytes');
    return row.node;
  }

  function draw({ tracks }: Model): void {
    const figure = ORDERS[order.selectedIndex]?.[1];
    const size = (track: Track) => (figure && latest(track, figure)) || 0;
    const wanted = filter.value.toLowerCase();
    const found = [...tracks.values()]
      .filter(({ id, kind, hasEnded }) => !hasEnded || kind !== 'cgroup' || choice.ticked.has(id))
      .filter(({ id, label }) => `${label}\n${id}`.toLowerCase().includes(wanted))
      .sort(
        (a, b) =>
          KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) ||
          Number(a.hasEnded) - Number(b.hasEnded) ||
          size(b) - size(a) ||
          (a.label < b.label ? -1 : 1),
      );
    const nodes = found.slice(0, MOST_ROWS).map(drawRow);
    more.textContent = found.length > nodes.length ? `and ${found.length - nodes.length} more` : '';
    // Rows must not move from under the pointer or the keyboard.
    const isInUse = list.matches(':hover') || list.querySelector(':focus-visible');
    if (!isInUse || nodes.length !== list.children.length) list.replaceChildren(...nodes);
  }

  const heading = element(
    'div',
    { className: 'heading muted' },
    element('span', { className: 'figure' }, 'CPU'),
    element('span', { className: 'figure wide' }, 'memory'),
  );
  return {
    node: element(
      'aside',
      { className: 'card' },
      element('div', { className: 'controls' }, filter, order),
      heading,
      list,
      more,
    ),
    draw,
  };
}
