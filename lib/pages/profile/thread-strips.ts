import { counted, formatCount } from '../../metrics/format.js';
import { FRAME_KINDS } from '../../profile/model.js';
import { onThemeChange } from '../chart.js';
import { element, shortened } from '../dom.js';
import { PLOT_INSETS } from '../recording/axes.js';
import { announce } from '../recording/legend.js';
import type { Spikes } from '../recording/spikes.js';
import { steerTime } from '../recording/steer.js';
import { type ChosenTask, threadTitleOf } from '../recording/subject.js';
import type { TimeView } from '../recording/view.js';
import { activityOf, type BusyThread, busyThreads } from './activity.js';
import type { CallTree } from './call-tree.js';
import { isOf } from './selection.js';
import { formatWeight } from './wording.js';

const FIRST_STRIPS = 5;
const MOST_STRIPS = 40;
/** As in profile.css: a strip, and that with its name above it. */
const [STRIP_PIXELS, ROW_PIXELS] = [16, 34];
const COLUMN_PIXELS = 2;

export interface ProfilePageContext {
  readonly view: TimeView;
  readonly subject: ChosenTask;
  readonly spikes: Spikes;
}

/** When each of the busiest threads ran, on the charts' time axis. A click on one selects its samples. */
export class ThreadStrips {
  readonly node: HTMLElement;
  readonly #tree: CallTree;
  readonly #context: ProfilePageContext;
  readonly #heading = element('h2');
  readonly #rows = element('div');
  readonly #surface = element('div', { className: 'surface' });
  readonly #more = element('button', { className: 'link' });
  #length = FIRST_STRIPS;
  #mostShown = 0;

  constructor(tree: CallTree, context: ProfilePageContext) {
    const { view, spikes } = context;
    const surface = this.#surface;
    this.#tree = tree;
    this.#context = context;
    surface.style.inset = `0 ${PLOT_INSETS.right}px 0 ${PLOT_INSETS.left}px`;
    this.#rows.style.setProperty('--left', `${PLOT_INSETS.left}px`);
    this.#rows.style.setProperty('--right', `${PLOT_INSETS.right}px`);
    steerTime(surface, view);
    spikes.mark(surface);
    announce(surface, 'Threads', 0, []);
    surface.addEventListener('click', ({ clientX, clientY, target }) => {
      const row = document.elementsFromPoint(clientX, clientY).find((node) => node.parentNode === this.#rows);
      if (target === surface) (row as HTMLElement | undefined)?.click();
    });
    this.#more.onclick = () => {
      this.#length = this.#length === FIRST_STRIPS ? MOST_STRIPS : FIRST_STRIPS;
      this.draw();
    };
    const full = tree.method.unit === 'count' ? 'the most events in view' : 'one core';
    const hint = element(
      'span',
      { className: 'muted' },
      `A full strip is ${full}. Click one for its flame graph.`,
    );
    this.node = element(
      'section',
      { className: 'card threads', ariaLabel: 'Threads' },
      element('div', { className: 'tools' }, this.#heading, hint, this.#more),
      element('div', { className: 'strips' }, this.#rows, surface),
    );
    let width = 0;
    new ResizeObserver(() => {
      if (width !== 0 && width !== surface.clientWidth) requestAnimationFrame(() => this.draw());
      width = surface.clientWidth;
    }).observe(surface);
    onThemeChange(() => this.draw());
  }

  draw(): void {
    const { view, subject } = this.#context;
    const { task } = subject;
    const busy = busyThreads(this.#tree, view);
    // The threads that are selected have strips, however little they ran.
    const selected = busy.filter(({ thread }) => task && isOf(task, thread)).slice(0, this.#length);
    const shown = busy.filter((one, place) => place < this.#length || selected.includes(one));
    const rest = busy.length - shown.length;
    const isLong = this.#length > FIRST_STRIPS;
    this.#heading.textContent = `${rest > 0 ? `${formatCount(shown.length)} of ` : ''}${counted(busy.length, 'thread')}`;
    this.#more.textContent = isLong ? 'Show fewer' : 'Show more';
    this.#more.hidden = !isLong && rest === 0;
    // A zoom that leaves fewer threads must not move what is beneath from under the pointer.
    this.#mostShown = Math.max(this.#mostShown, Math.min(shown.length, FIRST_STRIPS));
    this.#rows.style.minHeight = `${this.#mostShown * ROW_PIXELS}px`;

    const columns = Math.max(Math.round(this.#surface.clientWidth / COLUMN_PIXELS), 1);
    const activity = activityOf(this.#tree, view, shown, columns);
    const isTime = this.#tree.method.unit === 'nanoseconds';
    const full = isTime
      ? (1e9 * (view.range[1] - view.range[0])) / columns
      : Math.max(...activity.map(peakOf));
    const style = getComputedStyle(this.node);
    const colors = FRAME_KINDS.map((kind) => style.getPropertyValue(`--${kind}-ink`));
    const { name: focused } = document.activeElement as HTMLButtonElement;
    this.#rows.replaceChildren(
      ...shown.map((one, place) => this.#row(one, paint(activity[place] as Float64Array, full, colors))),
    );
    if (focused) this.#rows.querySelector<HTMLElement>(`[name="${focused}"]`)?.focus({ preventScroll: true });
  }

  #row({ thread, weight }: BusyThread, canvas: HTMLElement): HTMLElement {
    const { subject } = this.#context;
    const { task } = subject;
    const { pid, tid } = thread;
    return element(
      'button',
      {
        name: `thread ${pid} ${tid}`,
        ariaPressed: `${task !== undefined && isOf(task, thread)}`,
        onclick: () => subject.choose(task?.pid === pid && task.tid === tid ? undefined : { pid, tid }),
      },
      element('span', { className: 'muted amount' }, formatWeight(this.#tree, weight)),
      ' ',
      element(
        'span',
        { className: 'label' },
        `${shortened(thread.process)} (${pid}) `,
        element(
          'span',
          { className: tid === pid ? 'badge' : 'muted' },
          threadTitleOf({ pid, name: thread.process }, thread),
        ),
      ),
      canvas,
    );
  }
}

const columnsOf = (cells: Float64Array) =>
  Array.from({ length: cells.length / FRAME_KINDS.length }, (_, column) =>
    cells.subarray(column * FRAME_KINDS.length, (column + 1) * FRAME_KINDS.length),
  );
const sumOf = (weights: Float64Array) => weights.reduce((sum, weight) => sum + weight, 0);
const peakOf = (cells: Float64Array) => Math.max(...columnsOf(cells).map(sumOf));

/** The canvas has a pixel for each column, and is stretched to the width of the charts. */
function paint(cells: Float64Array, full: number, colors: readonly string[]): HTMLElement {
  const columns = columnsOf(cells);
  const canvas = element('canvas', { width: columns.length, height: STRIP_PIXELS });
  const pen = canvas.getContext('2d') as CanvasRenderingContext2D;
  columns.forEach((weights, column) => {
    const sum = sumOf(weights);
    // One sample is never too little to be seen.
    const height = Math.min(Math.max((STRIP_PIXELS * sum) / full, 1), STRIP_PIXELS);
    let top = STRIP_PIXELS;
    weights.forEach((weight, kind) => {
      if (weight === 0) return;
      top -= (height * weight) / sum;
      pen.fillStyle = colors[kind] as string;
      pen.fillRect(column, top, 1, (height * weight) / sum);
    });
  });
  return canvas;
}
