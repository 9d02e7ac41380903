import { formatOffset, formatQuantity } from '../../export/quantity.js';
import type {
  GroupData,
  LineData,
  RecordingData,
  SeriesData,
  TargetData,
} from '../../export/recording-data.js';
import { chart, type uPlot } from '../chart.js';
import { element } from '../dom.js';
import { axesFor, PLOT_INSETS } from './axes.js';
import { OWN_TARGETS, type TargetChoice } from './choice.js';
import { type FigureRow, FigureTable } from './figure-table.js';
import type { ViewFigures } from './figures.js';
import { announce } from './legend.js';
import type { Envelope, SegmentTable } from './segments.js';
import type { Spikes } from './spikes.js';
import { steerTime } from './steer.js';
import type { TimeView } from './view.js';

const GREY = '#8a93a3';
/** How many of the finest details are in view after a click on a peak. */
const DETAILS_AROUND_PEAK = 40;
/** A jagged line is slow to paint, so it is drawn this coarsely while the wheel turns. */
const ROUGH_COLUMN_PIXELS = 8;

export interface PanelContext {
  readonly data: RecordingData;
  readonly table: SegmentTable;
  readonly view: TimeView;
  readonly figures: ViewFigures;
  readonly spikes: Spikes;
  readonly group: GroupData;
  readonly choice: TargetChoice<TargetData>;
}

interface Drawn extends FigureRow {
  readonly envelope: Envelope;
  readonly bridged: Envelope['high'];
}

/** One series: its chart, and its figures for each target in view. It is made anew when the ticked targets change. */
export class Panel {
  readonly #context: PanelContext;
  readonly #index: number;
  readonly #series: SeriesData;
  /** Those that have this series. */
  readonly #targets: readonly TargetData[];
  readonly #table: FigureTable;
  readonly #plot: uPlot;
  readonly #stops: (() => void)[];
  #drawn: Drawn[] = [];
  #isOnScreen = true;
  /** One of the rest, whose peak was clicked. It has a line of its own while that peak is in view. */
  #sought: { target: TargetData; seconds: number } | undefined;

  constructor(parent: HTMLElement, context: PanelContext, index: number) {
    const { data, group, view } = context;
    this.#context = context;
    this.#index = index;
    this.#series = group.series[index] as SeriesData;
    this.#targets = group.targets.filter(({ lines }) => lines[index]);
    this.#table = new FigureTable(data, this.#series);
    const canvas = element('div', { className: 'plot' });
    parent.append(
      element(
        'section',
        { className: 'card panel', ariaLabel: this.#series.title },
        this.#table.node,
        canvas,
      ),
    );
    this.#plot = chart(canvas, this.#options(this.#named().length), [[]], () => this.#draw());
    const observer = new IntersectionObserver((changes) => {
      this.#isOnScreen = changes.at(-1)?.isIntersecting ?? true;
    });
    observer.observe(canvas);
    this.#stops = [
      () => observer.disconnect(),
      steerTime(this.#plot.over, view),
      context.spikes.mark(this.#plot.over),
      view.onZoom(() => this.#draw()),
      view.onCursor(() => this.#readOut()),
    ];
    this.#draw();
  }

  destroy(): void {
    for (const stop of this.#stops) stop();
    this.#plot.destroy();
  }

  get #isWholeRun(): boolean {
    const { data, view } = this.#context;
    return view.range === view.whole && data.outcome?.isAllShown === true;
  }

  #figuresOf({ lines }: TargetData) {
    return this.#context.figures.of(lines[this.#index]);
  }

  /** Those with a line of their own: the ticked, or else those that used the most in view. Always as many. */
  #named(): readonly TargetData[] {
    const { choice, view } = this.#context;
    if (choice.ticked.size > 0) return [...choice.ticked].filter(({ lines }) => lines[this.#index]);
    if (this.#targets.length <= OWN_TARGETS) return this.#targets;
    const { target: sought, seconds = Number.NaN } = this.#sought ?? {};
    const isSought = view.range !== view.whole && seconds >= view.range[0] && seconds <= view.range[1];
    const useOf = (target: TargetData) => {
      const figures = this.#figuresOf(target);
      return isSought && target === sought ? Infinity : (figures?.total ?? figures?.peak ?? -1);
    };
    return this.#targets.toSorted((a, b) => useOf(b) - useOf(a)).slice(0, OWN_TARGETS);
  }

  #draw(): void {
    const { view, choice } = this.#context;
    if (view.isWheeling && !this.#isOnScreen) return;
    const pixels = this.#plot.width - PLOT_INSETS.left - PLOT_INSETS.right;
    const columns = Math.max(Math.round(pixels / (view.isWheeling ? ROUGH_COLUMN_PIXELS : 1)), 1);
    const named = this.#named();
    const colors = choice.colorsOf(named);
    const rest = this.#targets.filter((target) => !colors.has(target));
    this.#drawn = named.map((target) => this.#line([target], colors.get(target), columns));
    if (rest.length > 0) this.#drawn.push(this.#line(rest, undefined, columns));
    const [from, to] = view.range;
    const times = Array.from({ length: columns }, (_, at) => from + ((at + 0.5) * (to - from)) / columns);
    const values = this.#drawn
      .toReversed()
      .flatMap(({ isRest, envelope: { high, low, mean }, bridged }) =>
        isRest ? [high, bridged] : [high, low, mean, bridged],
      );
    const known = (this.#isWholeRun && this.#drawn[0]?.knownPeak) || null;
    this.#plot.setData([times, ...values, times.map(() => known)]);
    if (view.isWheeling) return;
    this.#table.draw(this.#drawn, this.#isWholeRun);
    this.#readOut();
  }

  /** One target in its colour, or without a colour the highest value of all the rest. */
  #line(targets: readonly TargetData[], color: string | undefined, columns: number): Drawn {
    const { table, view } = this.#context;
    const lines = targets.map(({ lines }) => lines[this.#index] as LineData);
    const envelopeOf = (part: 'read' | 'bridged') =>
      table.envelope(
        lines.map((line) => line[part]),
        view.range,
        columns,
      );
    const [envelope, { high: bridged }] = [envelopeOf('read'), envelopeOf('bridged')];
    // Where a gap is too narrow to see, a spike within it still counts.
    bridged.forEach((rate, column) => {
      const high = envelope.high[column];
      if (rate === null || high == null) return;
      envelope.high[column] = Math.max(high, rate);
      bridged[column] = null;
    });
    const peakOf = (target: TargetData) => this.#figuresOf(target)?.peak ?? -Infinity;
    const highest = targets.reduce((most, target) => (peakOf(target) > peakOf(most) ? target : most));
    return {
      label: color ? highest.label : `highest of the other ${targets.length}`,
      color: color ?? GREY,
      isRest: !color,
      figures: view.isWheeling ? undefined : this.#figuresOf(highest),
      knownPeak: lines[0]?.knownPeak,
      showPeak: () => this.#showPeak(highest, !color),
      envelope,
      bridged,
    };
  }

  #showPeak(target: TargetData, isOfRest: boolean): void {
    const { data, view, choice } = this.#context;
    const seconds = this.#figuresOf(target)?.peakAtSeconds ?? 0;
    const reach = (data.detailSeconds * DETAILS_AROUND_PEAK) / 2;
    if (isOfRest) this.#sought = { target, seconds };
    view.zoom([seconds - reach, seconds + reach]);
    // The button is gone now, and the keys should go on from the peak.
    this.#plot.over.focus({ preventScroll: true });
    view.moveCursor(Math.min(seconds + data.detailSeconds / 2, view.range[1]));
    if (isOfRest && choice.ticked.size > 0) choice.toggle(target);
  }

  #options(namedCount: number): Omit<uPlot.Options, 'width'> {
    const { view } = this.#context;
    const count = Math.min(namedCount + 1, this.#targets.length);
    const series: uPlot.Series[] = [{}];
    const bands: uPlot.Band[] = [];
    const add = (style: uPlot.Series) => series.push({ points: { show: false }, width: 1, ...style }) - 1;
    for (let place = count - 1; place >= 0; place--) {
      // Which target has a place changes with the view.
      const color =
        (opacity = '') =>
        () =>
          `${this.#drawn[place]?.color ?? GREY}${opacity}`;
      const isRest = place === namedCount;
      const high = add({ stroke: color('b0'), ...(isRest && { fill: color('20') }) });
      if (!isRest) {
        bands.push({ series: [high, add({ stroke: color('00') })], fill: color('30') });
        add({ stroke: color(), width: 1.5, ...(count === 1 && { fill: color('22') }) });
      }
      add({ stroke: color(), dash: [2, 4] });
    }
    // The known peak.
    add({ stroke: GREY, dash: [8, 4] });
    return {
      height: count > 1 ? 170 : 130,
      padding: [8, PLOT_INSETS.right, 0, 0],
      legend: { show: false },
      series,
      bands,
      axes: axesFor(this.#series.unit),
      scales: {
        x: { time: false, range: () => [...view.range] },
        y: { range: (_plot, least, most) => [Math.min(least, 0), most > 0 ? most * 1.05 : 1] },
      },
      cursor: { show: false },
    };
  }

  #readOut(): void {
    const { title, unit } = this.#series;
    const { cursorSeconds, range } = this.#context.view;
    const share = ((cursorSeconds ?? range[0]) - range[0]) / (range[1] - range[0]);
    const time = cursorSeconds === undefined ? '' : `at ${formatOffset(cursorSeconds)}`;
    const values = (time ? this.#drawn : []).map(({ envelope: { high }, bridged }) => {
      const column = Math.min(Math.floor(share * high.length), high.length - 1);
      const [value, across] = [high[column], bridged[column]];
      if (value != null) return formatQuantity(value, unit);
      return across == null ? 'no reading' : `≈${formatQuantity(across, unit)}`;
    });
    this.#table.readOut(time, values);
    const spoken = values.map((value, index) => `${this.#drawn[index]?.label} ${value}`);
    announce(this.#plot.over, title, share, [time, ...spoken]);
  }
}
