/*! d3-flame-graph, https://github.com/spiermar/d3-flame-graph. Copyright (c) Martin Spier. Apache License 2.0.
 * D3, https://d3js.org. Copyright (c) Mike Bostock. ISC License. d3-ease: also (c) Robert Penner. BSD 3-Clause License. */
import flamegraph from 'd3-flame-graph';
import { select } from 'd3-selection';
import { formatShare } from '../../export/quantity.js';
import { element, placeTooltip } from '../dom.js';
import { ALL, type Box, boxesOf } from './boxes.js';
import type { CallTree } from './call-tree.js';
import type { Showing } from './selection.js';
import { describeWeight, formatChange, KIND_TITLES, kindOf, wholeNameOf, wholePlaceOf } from './wording.js';

const ROW_PIXELS = 18;

/** Red for a share that is greater than in the rest, and blue for one that is less. The root makes small changes visible. */
const changeColor = (change: number) =>
  `color-mix(in srgb, var(--${change > 0 ? 'more' : 'less'}) ${Math.round(100 * Math.sqrt(Math.abs(change)))}%, var(--same))`;

/** The library lays out and draws the boxes. A zoom chooses them anew, since it brings narrower frames into sight. */
export class FlameGraph {
  readonly node = element('div', {
    className: 'graph',
    role: 'application',
    ariaLabel: 'Flame graph',
    ariaDescription: 'The arrow keys move between frames, Enter zooms to one, and Escape zooms out.',
    tabIndex: 0,
  });
  readonly tooltip = element('div', { className: 'card', role: 'tooltip', ariaLive: 'polite', hidden: true });
  readonly #tree: CallTree;
  readonly #chart = flamegraph<Box>()
    .cellHeight(ROW_PIXELS)
    .transitionDuration(0)
    .label(() => '')
    .color(({ data }) => this.#colorOf(data));
  #showing: Showing | undefined;
  #boxes = new Map<number, Box>();
  #drawn = new Map<Box, SVGGElement>();
  #zoomed = ALL;
  /** The stack that the keys are at. */
  #current = ALL;
  #width = 0;

  constructor(tree: CallTree) {
    const { node } = this;
    this.#tree = tree;
    const onClick = (event: MouseEvent) => {
      event.stopPropagation();
      const box = boxOf(event.target as Element);
      if (box) this.#zoom(box.stack);
    };
    node.addEventListener('click', onClick, true);
    node.addEventListener('pointermove', (event) => this.#describe(boxOf(event.target as Element), event));
    for (const type of ['pointerleave', 'blur']) node.addEventListener(type, () => this.#describe(undefined));
    node.addEventListener('keydown', (event) => this.#onKey(event));
    new ResizeObserver(() => {
      if (node.clientWidth !== this.#width) requestAnimationFrame(() => this.#draw());
    }).observe(node);
  }

  show(showing: Showing): void {
    if (showing.chosen !== this.#showing?.chosen) [this.#zoomed, this.#current] = [ALL, ALL];
    this.#showing = showing;
    this.#draw();
  }

  #zoom(stack: number): void {
    [this.#zoomed, this.#current] = [stack, stack];
    this.#draw();
  }

  #draw(): void {
    const { node } = this;
    this.#width = node.clientWidth;
    if (!this.#showing || this.#width === 0) return;
    const { chosen, matches } = this.#showing;
    this.#describe(undefined);
    node.replaceChildren();
    this.#boxes = chosen.whole > 0 ? boxesOf(this.#tree, chosen, this.#zoomed, this.#width) : new Map();
    const boxes = [...this.#boxes.values()];
    if (boxes.length === 0) return;
    const rows = boxes.reduce((most, { depth }) => Math.max(most, depth + 1), 0);
    this.#chart.width(this.#width).height(rows * ROW_PIXELS)(select(node).datum(boxes[0]));
    this.#drawn = new Map(Array.from(node.querySelectorAll('g'), (group) => [boxOf(group) as Box, group]));
    const isMatch = ({ stack }: Box) => matches?.[this.#tree.leaves[stack] as number] === true;
    for (const [box, group] of this.#drawn) {
      group.classList.toggle('caller', box.stack < this.#zoomed);
      if (matches) group.classList.add(isMatch(box) ? 'match' : 'unmatched');
    }
    // A deep graph opens where the answer is: at the widest match, or else at the frame with the most samples.
    const selfOf = ({ stack }: Box) => (stack < this.#zoomed ? 0 : (chosen.self[stack] ?? 0));
    const answer =
      boxes.find(isMatch) ?? boxes.reduce((most, box) => (selfOf(box) > selfOf(most) ? box : most));
    const isZoomedTo = this.#zoomed !== ALL && !matches;
    const lowest = isZoomedTo ? (this.#boxes.get(this.#zoomed) as Box).depth - 2 : 0;
    node.scrollTop = (rows - lowest) * ROW_PIXELS - node.clientHeight;
    if (!isZoomedTo) node.scrollTop = Math.min(node.scrollTop, (rows - answer.depth - 3) * ROW_PIXELS);
  }

  #changeOf(stack: number): number | undefined {
    const { chosen, rest } = this.#showing as Showing;
    if (!rest || stack === ALL) return undefined;
    return (chosen.total[stack] as number) / chosen.whole - (rest.total[stack] as number) / rest.whole;
  }

  #colorOf({ stack }: Box): string {
    const change = this.#changeOf(stack);
    if (change !== undefined) return changeColor(change);
    return `var(--${stack === ALL ? 'same' : kindOf(this.#tree, this.#tree.leaves[stack] as number)})`;
  }

  #describe(box: Box | undefined, pointer?: { clientX: number; clientY: number }): void {
    this.tooltip.hidden = !box;
    if (!box || !pointer) return;
    const tree = this.#tree;
    const { chosen, rest } = this.#showing as Showing;
    const { stack } = box;
    const leaf = tree.leaves[stack] as number;
    const frame = tree.frames[leaf];
    const amount = (weight: number) =>
      `${describeWeight(tree, weight)}, ${formatShare(weight / chosen.whole)}`;
    const change = this.#changeOf(stack);
    const total = chosen.total[stack] ?? chosen.whole;
    // Callees that are left out would look like time of its own.
    const undrawn = box.children.reduce((left, { value }) => left - value, total - (chosen.self[stack] ?? 0));
    const lines = [
      `Total: ${amount(total)}`,
      chosen.self[stack] ? `Self: ${amount(chosen.self[stack])}` : '',
      stack >= this.#zoomed && undrawn > 0 ? `In callees too small to draw: ${amount(undrawn)}` : '',
      rest && change !== undefined
        ? `In the rest: ${formatShare((rest.total[stack] as number) / rest.whole)}, so ${formatChange(change)} points here`
        : '',
    ];
    const origin = frame ? [KIND_TITLES[kindOf(tree, leaf)], wholePlaceOf(frame)] : [];
    this.tooltip.replaceChildren(
      element('b', {}, frame ? wholeNameOf(frame) : 'All selected samples'),
      element('div', { className: 'muted' }, origin.filter(Boolean).join(' · ')),
      ...lines.map((line) => element('div', {}, line)),
    );
    placeTooltip(this.tooltip, pointer);
  }

  #onKey(event: KeyboardEvent): void {
    const box = this.#boxes.get(this.#current) ?? this.#boxes.get(ALL);
    if (!box || event.ctrlKey || event.metaKey || event.altKey) return;
    const beside = (step: number) => {
      // The library draws a row at a time, from left to right.
      const row = [...this.#drawn.keys()].filter(({ depth }) => depth === box.depth);
      return row[row.indexOf(box) + step];
    };
    const moveTo = (next = box) => {
      this.#current = next.stack;
    };
    const action = {
      ArrowUp: () => moveTo(box.children.toSorted((a, b) => b.value - a.value)[0]),
      ArrowDown: () => moveTo(box.parent),
      ArrowLeft: () => moveTo(beside(-1)),
      ArrowRight: () => moveTo(beside(1)),
      Enter: () => this.#zoom(box.stack),
      Escape: () => this.#zoom(ALL),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
    const current = this.#boxes.get(this.#current) as Box;
    const group = this.#drawn.get(current) as SVGGElement;
    this.node.querySelector('.current')?.classList.remove('current');
    group.classList.add('current');
    group.scrollIntoView({ block: 'nearest' });
    const { left, bottom } = group.getBoundingClientRect();
    this.#describe(current, { clientX: left, clientY: bottom - ROW_PIXELS / 2 });
  }
}

function boxOf(target: Element): Box | undefined {
  const group = target.closest('g');
  return group ? (select(group).datum() as { data: Box }).data : undefined;
}
