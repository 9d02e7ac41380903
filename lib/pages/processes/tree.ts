import { onThemeChange } from '../chart.js';
import { element } from '../dom.js';
import { PLOT_INSETS } from '../recording/axes.js';
import { steerTime } from '../recording/steer.js';
import type { TimeView } from '../recording/view.js';
import type { Bar } from './bars.js';
import { firstWhere } from './bisect.js';
import type { BarLabels } from './labels.js';
import type { Layout } from './layout.js';
import { LANE_PIXELS, Painter, withinRange } from './paint.js';

const MOST_LANES_IN_VIEW = 18;
/** The pointer finds a bar that is this near, since many are narrower than it can aim. */
const REACH_PIXELS = 3;
/** The room on each side of a bar that is zoomed to, as a share of its length. */
const MARGIN = 0.05;

export interface TreeListener {
  onHover(bar: Bar | undefined, pointer?: MouseEvent): void;
  onSelect(bar: Bar | undefined): void;
}

/** The bars on one canvas, which stays put while an empty element as tall as all the lanes scrolls behind it. */
export class ProcessTree {
  readonly #view: TimeView;
  readonly #labels: BarLabels;
  readonly #listener: TreeListener;
  readonly #canvas = element('canvas');
  readonly #surface = element('div', {
    className: 'surface',
    role: 'application',
    ariaLabel: 'Process tree',
  });
  readonly #window = element('div', { className: 'window' }, this.#canvas, this.#surface);
  readonly #extent = element('div', { className: 'extent' }, this.#window);
  readonly node = element('div', { className: 'tree', tabIndex: -1 }, this.#extent);
  #layout: Layout = { lanes: [], laneOf: new Int32Array(), idleCount: 0 };
  /** The numbers of the lanes that have a bar in the range. The others take no room. */
  #shown: number[] = [];
  #matches: Uint8Array | undefined;
  #hovered: Bar | undefined;
  #selected: Bar | undefined;
  #isDrawDue = false;

  constructor(view: TimeView, labels: BarLabels, listener: TreeListener) {
    const surface = this.#surface;
    this.#view = view;
    this.#labels = labels;
    this.#listener = listener;
    surface.style.left = `${PLOT_INSETS.left}px`;
    // This comes before the charts' keys, so that Left and Right move between bars.
    surface.addEventListener('keydown', (event) => this.#onKey(event));
    steerTime(surface, view);
    surface.addEventListener('pointermove', (event) =>
      this.#hover(event.buttons === 0 ? this.#barAt(event) : undefined, event),
    );
    surface.addEventListener('pointerleave', () => this.#hover(undefined));
    surface.addEventListener('click', (event) => {
      this.#hover(undefined);
      this.select(this.#barAt(event));
    });
    const zoomToBar = (event: MouseEvent) => {
      const bar = this.#barAt(event);
      if (!bar) return;
      event.stopPropagation();
      this.zoomTo(bar);
    };
    this.#window.addEventListener('dblclick', zoomToBar, true);
    this.node.addEventListener('scroll', () => {
      this.#hover(undefined);
      this.#redraw();
    });
    new ResizeObserver(() => this.#draw()).observe(this.node);
    onThemeChange(() => this.#redraw());
    view.onZoom(() => {
      this.#hover(undefined);
      this.#showLanes();
    });
  }

  setLayout(layout: Layout): void {
    this.#layout = layout;
    this.#shown = [];
    const height = `${Math.min(layout.lanes.length, MOST_LANES_IN_VIEW) * LANE_PIXELS}px`;
    this.node.style.height = height;
    this.#showLanes();
  }

  setMatches(matches: Uint8Array | undefined): void {
    this.#matches = matches;
    this.#redraw();
  }

  /** Selects a bar, and moves the view as little as it takes to show it. */
  select(bar: Bar | undefined): void {
    this.#selected = bar;
    this.#listener.onSelect(bar);
    this.#redraw();
    if (!bar) return;
    const [from, to] = this.#view.range;
    const middle = (bar.from + bar.to) / 2;
    if (bar.to < from || bar.from > to) this.#view.zoom([middle - (to - from) / 2, middle + (to - from) / 2]);
    this.#scrollTo(bar);
  }

  focus(): void {
    this.#surface.focus({ preventScroll: true });
  }

  zoomTo(bar: Bar): void {
    const margin = (bar.to - bar.from) * MARGIN;
    this.#view.zoom([bar.from - margin, bar.to + margin]);
    this.select(bar);
  }

  /** How far down a bar's lane is among those that are shown. */
  #placeOf(bar: Bar): number | undefined {
    const lane = this.#layout.laneOf[bar.index] as number;
    const place = firstWhere(this.#shown, (one) => one >= lane);
    return this.#shown[place] === lane ? place : undefined;
  }

  #laneAt(place: number): readonly Bar[] {
    return this.#layout.lanes[this.#shown[place] ?? -1] ?? [];
  }

  #scrollTo(bar: Bar): void {
    const { scrollTop, clientHeight } = this.node;
    const top = (this.#placeOf(bar) ?? 0) * LANE_PIXELS;
    if (top + LANE_PIXELS <= scrollTop || top >= scrollTop + clientHeight)
      this.node.scrollTop = top - Math.floor(clientHeight / LANE_PIXELS / 2) * LANE_PIXELS;
    else this.node.scrollTop = Math.min(Math.max(scrollTop, top + LANE_PIXELS - clientHeight), top);
  }

  /** The lane at the top stays there, while lanes above it come and go. */
  #showLanes(): void {
    const { scrollTop } = this.node;
    const [from, to] = this.#view.range;
    const anchor = scrollTop > 0 ? (this.#shown[Math.floor(scrollTop / LANE_PIXELS)] ?? 0) : 0;
    const hasEnded = (bar: Bar) => bar.to >= from;
    this.#shown = [];
    this.#layout.lanes.forEach((lane, number) => {
      if ((lane[firstWhere(lane, hasEnded)]?.from ?? Infinity) <= to) this.#shown.push(number);
    });
    this.#extent.style.height = `${this.#shown.length * LANE_PIXELS}px`;
    this.node.scrollTop =
      firstWhere(this.#shown, (lane) => lane >= anchor) * LANE_PIXELS + (scrollTop % LANE_PIXELS);
    this.#redraw();
  }

  #redraw(): void {
    if (!this.#isDrawDue) requestAnimationFrame(() => this.#draw());
    this.#isDrawDue = true;
  }

  #draw(): void {
    this.#isDrawDue = false;
    const canvas = this.#canvas;
    const { scrollTop, clientHeight: height, offsetWidth } = this.node;
    // A scroll bar takes its room from the right inset, so the times still line up with the charts'.
    const width = offsetWidth - PLOT_INSETS.right;
    Object.assign(this.#window.style, { width: `${width}px`, height: `${height}px` });
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const pen = canvas.getContext('2d') as CanvasRenderingContext2D;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const places = [Math.floor(scrollTop / LANE_PIXELS), Math.ceil((scrollTop + height) / LANE_PIXELS)];
    const isComplete = new Painter(pen, {
      range: this.#view.range,
      left: PLOT_INSETS.left,
      width: Math.max(width - PLOT_INSETS.left, 1),
      height,
      lanes: this.#shown.slice(...places).map((lane) => this.#layout.lanes[lane] as Bar[]),
      topOf: (bar) => {
        const place = this.#placeOf(bar);
        return place === undefined ? undefined : place * LANE_PIXELS + 1 - Math.round(scrollTop);
      },
      labels: this.#labels,
      matches: this.#matches,
      hovered: this.#hovered,
      selected: this.#selected,
    }).paint();
    if (!isComplete) this.#redraw();
  }

  #barAt({ clientX, clientY }: MouseEvent): Bar | undefined {
    const { left, top, width } = this.#surface.getBoundingClientRect();
    const [from, to] = this.#view.range;
    const secondsPerPixel = (to - from) / width;
    const seconds = from + (clientX - left) * secondsPerPixel;
    const lane = this.#laneAt(Math.floor((clientY - top + this.node.scrollTop) / LANE_PIXELS));
    const near = lane.slice(
      ...withinRange(lane, [
        seconds - REACH_PIXELS * secondsPerPixel,
        seconds + REACH_PIXELS * secondsPerPixel,
      ]),
    );
    // A tick that stands out is what the pointer is aimed at, whatever else shares its pixel.
    const standsOut = (bar: Bar) =>
      bar.to - bar.from < REACH_PIXELS * secondsPerPixel && (this.#matches?.[bar.index] ?? bar.hasFailed);
    return nearest(near.filter(standsOut), seconds) ?? nearest(near, seconds);
  }

  #hover(bar: Bar | undefined, pointer?: MouseEvent): void {
    if (bar !== this.#hovered) this.#redraw();
    this.#hovered = bar;
    this.#listener.onHover(bar, pointer);
  }

  /** The bar that is some lanes down from the selected one, or some bars later in its lane. */
  #neighbour(down: number, later: number): Bar | undefined {
    const { range } = this.#view;
    const inRange = (place: number) => this.#laneAt(place).slice(...withinRange(this.#laneAt(place), range));
    const bar = this.#selected;
    const place = bar && this.#placeOf(bar);
    if (!bar || place === undefined) return inRange(Math.ceil(this.node.scrollTop / LANE_PIXELS))[0];
    if (later) return this.#laneAt(place)[this.#laneAt(place).indexOf(bar) + later] ?? bar;
    const others = inRange(Math.min(Math.max(place + down, 0), this.#shown.length - 1));
    return nearest(others, (Math.max(bar.from, range[0]) + Math.min(bar.to, range[1])) / 2);
  }

  #onKey(event: KeyboardEvent): void {
    const move = (down: number, later: number) => () => this.select(this.#neighbour(down, later));
    const actions: Record<string, () => void> = {
      ArrowLeft: move(0, -1),
      ArrowRight: move(0, 1),
      ArrowUp: move(-1, 0),
      ArrowDown: move(1, 0),
      PageUp: move(-MOST_LANES_IN_VIEW, 0),
      PageDown: move(MOST_LANES_IN_VIEW, 0),
      Enter: () => this.#selected && this.zoomTo(this.#selected),
    };
    if (event.key === 'Escape') this.select(undefined);
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    action();
    const bar = this.#selected;
    // The cursor is what + and - zoom around.
    if (bar) this.#view.moveCursor(Math.max(bar.from, this.#view.range[0]));
  }
}

function nearest(bars: readonly Bar[], seconds: number): Bar | undefined {
  const distanceOf = ({ from, to }: Bar) => Math.max(from - seconds, seconds - to, 0);
  return bars.reduce((best, bar) => (best && distanceOf(best) <= distanceOf(bar) ? best : bar), bars[0]);
}
