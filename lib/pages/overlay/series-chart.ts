import { figuresOf, type PackedSeries } from '../../export/overlay-points.js';
import { formatOffset } from '../../export/quantity.js';
import { formatCount } from '../../metrics/format.js';
import type { uPlot } from '../chart.js';
import { element } from '../dom.js';
import { announce, nameCell, titleCell } from '../recording/legend.js';
import type { TimeView } from '../recording/view.js';
import { Points } from './points.js';
import { shareOf, timePlot } from './time-plot.js';

/** Up to this many points in view are drawn larger. */
const FEW_POINTS = 300;
/** A click on a peak leaves this share of the view. */
const ZOOM_TO_PEAK = 0.05;

/** A whole number is written in full, since it may be a count or a code. */
const formatValue = (value: number) =>
  Math.abs(value) >= 1e5 && Math.abs(value) < 1e15 ? formatCount(value) : `${Number(value.toPrecision(6))}`;

/** One column of numbers: a point for each event, and the figures of those in view. */
export class SeriesChart {
  readonly #series: PackedSeries;
  readonly #view: TimeView;
  readonly #color: string;
  readonly #points: Points;
  readonly #plot: uPlot;
  readonly #time = element('th', { className: 'readout' });
  readonly #value = element('td', { className: 'readout' });
  readonly #figures = Array.from({ length: 5 }, () => element('td'));
  readonly #ring = element('div', { className: 'overlay-ring', hidden: true });

  constructor(parent: HTMLElement, title: string, series: PackedSeries, color: string, view: TimeView) {
    this.#series = series;
    this.#view = view;
    this.#color = color;
    this.#points = new Points(series);
    const headings = ['events', 'mean', 'p99', 'peak', 'when'].map((text) => element('th', {}, text));
    const table = element(
      'table',
      {},
      element('tr', {}, titleCell(series.name, ''), this.#time, ...headings),
      element('tr', {}, nameCell(title, color), this.#value, ...this.#figures),
    );
    const card = element(
      'section',
      { className: 'card panel', ariaLabel: `${series.name} of ${title}` },
      element('div', { className: 'figures' }, table),
    );
    parent.append(card);
    this.#plot = timePlot(card, view, {
      height: 130,
      valueRange: () => this.#valueRange(),
      paint: (plot) => {
        this.#paint(plot);
        if (!view.isWheeling) this.#drawFigures();
        this.#readOut(plot);
      },
    });
    this.#plot.over.append(this.#ring);
    view.onCursor(() => this.#readOut(this.#plot));
  }

  #valueRange(): [number, number] {
    const inView = this.#points.values.slice(...this.#points.within(this.#view.range));
    const least = inView.reduce((a, b) => Math.min(a, b), 0);
    const most = inView.reduce((a, b) => Math.max(a, b), 0);
    return least === most ? [0, 1] : [least * 1.05, most * 1.05];
  }

  /** Every point is drawn, unless one is already in its pixel, so no event is too rare to be seen. */
  #paint(plot: uPlot): void {
    const { seconds, values } = this.#points;
    const [first, after] = this.#points.within(this.#view.range);
    const { ctx, bbox } = plot;
    const radius = (after - first > FEW_POINTS ? 1.5 : 2.5) * devicePixelRatio;
    const columnAtHeight = new Map<number, number>();
    const topOfColumn = new Map<number, number>();
    ctx.save();
    ctx.fillStyle = this.#color;
    for (let at = first; at < after; at++) {
      const x = Math.round(bbox.left + shareOf(seconds[at] as number, this.#view) * bbox.width);
      const y = Math.round(plot.valToPos(values[at] as number, 'y', true));
      if (columnAtHeight.get(y) === x) continue;
      columnAtHeight.set(y, x);
      topOfColumn.set(x, Math.min(topOfColumn.get(x) ?? y, y));
      // Squares are much quicker to paint, and at this size look the same.
      if (after - first > FEW_POINTS) ctx.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      else {
        ctx.beginPath();
        ctx.arc(x, y, radius, 0, 2 * Math.PI);
        ctx.fill();
      }
    }
    // A faint stem leads the eye to a point that stands alone.
    const zero = plot.valToPos(0, 'y', true);
    ctx.globalAlpha = 0.25;
    for (const [x, y] of topOfColumn) ctx.fillRect(x - 0.5, y, devicePixelRatio, zero - y);
    ctx.restore();
  }

  #drawFigures(): void {
    const { seconds, values } = this.#points;
    const { thinnedFrom } = this.#series;
    const inView = this.#points.within(this.#view.range);
    const isRough = thinnedFrom !== undefined && this.#view.range !== this.#view.whole;
    const figures = (!isRough && thinnedFrom) || figuresOf(seconds.slice(...inView), values.slice(...inView));
    const contents: (Node | string)[] = [isRough ? '–' : formatCount(figures?.count ?? 0)];
    if (figures) {
      const { mean, p99, peak, peakAtSeconds } = figures;
      const onclick = () => this.#showPeak(peakAtSeconds);
      contents.push(
        ...[mean, p99].map((value) => (isRough ? '–' : formatValue(value))),
        `${isRough ? '≈' : ''}${formatValue(peak)}`,
        element('button', { className: 'link', title: 'Zoom to it', onclick }, formatOffset(peakAtSeconds)),
      );
    }
    for (const [at, cell] of this.#figures.entries()) cell.replaceChildren(contents[at] ?? '');
  }

  #showPeak(seconds: number): void {
    const [from, to] = this.#view.range;
    const reach = ((to - from) * ZOOM_TO_PEAK) / 2;
    this.#view.zoom([seconds - reach, seconds + reach]);
    this.#plot.over.focus({ preventScroll: true });
    this.#view.moveCursor(seconds);
  }

  /** The highest of the events at the cursor, with its own time. */
  #readOut(plot: uPlot): void {
    const { seconds, values } = this.#points;
    const { cursorSeconds, range } = this.#view;
    const near =
      cursorSeconds === undefined ? [] : this.#points.near(cursorSeconds, range, plot.over.clientWidth);
    const at = near.reduce((a, b) => ((values[b] as number) > (values[a] as number) ? b : a), near[0] ?? -1);
    const [time, value] = [seconds[at], values[at]];
    const isOnEvent = time !== undefined && value !== undefined;
    const words = isOnEvent ? [`at ${formatOffset(time)}`, formatValue(value)] : [];
    this.#time.textContent = words[0] ?? '';
    this.#value.textContent = words[1] ?? '';
    this.#ring.hidden = !isOnEvent;
    if (isOnEvent) {
      this.#ring.style.left = `${100 * shareOf(time, this.#view)}%`;
      this.#ring.style.top = `${plot.valToPos(value, 'y')}px`;
    }
    announce(plot.over, this.#series.name, shareOf(cursorSeconds ?? range[0], this.#view), words);
  }
}
