import { formatOffset, formatQuantity, formatWallTime } from '../../export/quantity.js';
import type { GroupData, LineData, RecordingData } from '../../export/recording-data.js';
import { chart, type uPlot } from '../chart.js';
import { element, swatch } from '../dom.js';
import { axesFor, PLOT_INSETS } from './axes.js';
import type { Envelope, SegmentTable } from './segments.js';
import { steerTime } from './steer.js';
import type { TargetChoice, TimeView } from './view.js';

const GREY = '#8a93a3';
/** How many of the finest details are in view after a click on a peak. */
const DETAILS_AROUND_PEAK = 40;

export interface PanelContext {
  readonly data: RecordingData;
  readonly table: SegmentTable;
  readonly view: TimeView;
  readonly group: GroupData;
  readonly choice: TargetChoice;
}

interface Drawn {
  readonly label: string;
  readonly color: string;
  readonly lines: readonly LineData[];
  /** All the targets that are not chosen. Only their highest value is drawn. */
  readonly isRest: boolean;
  readonly readout: HTMLElement;
  envelope?: Envelope;
}

/** One series: its chart, and its figures for each target in view. */
export class Panel {
  readonly #context: PanelContext;
  readonly #unit: string;
  readonly #drawn: Drawn[];
  readonly #cursorTime = element('th', { className: 'readout' });
  readonly #plot: uPlot;
  readonly #stops: (() => void)[];

  constructor(parent: HTMLElement, context: PanelContext, index: number) {
    const { group, choice } = context;
    const { name, unit } = group.series[index] as GroupData['series'][number];
    const entry = (
      label: string,
      color: string,
      lines: (LineData | null | undefined)[],
      isRest: boolean,
    ) => ({
      label,
      color,
      lines: lines.filter((line) => line != null),
      isRest,
      readout: element('td', { className: 'readout' }),
    });
    const rest = group.targets.filter((target) => !choice.shown.has(target) && target.lines[index]);
    this.#context = context;
    this.#unit = unit;
    this.#drawn = [
      ...[...choice.shown].map(([{ label, lines }, color]) => entry(label, color, [lines[index]], false)),
      entry(
        `highest of the other ${rest.length}`,
        GREY,
        rest.map(({ lines }) => lines[index]),
        true,
      ),
    ].filter(({ lines }) => lines.length > 0);

    const canvas = element('div', { className: 'plot', role: 'img', ariaLabel: `${name} over time` });
    parent.append(
      element('section', { className: 'card panel', ariaLabel: name }, this.#figures(name), canvas),
    );
    this.#plot = chart(canvas, this.#options(), [[]]);
    const { view } = context;
    this.#stops = [
      steerTime(this.#plot.over, view),
      view.onZoom(() => this.draw()),
      view.onCursor(() => this.#readOut()),
    ];
    this.draw();
  }

  draw(): void {
    const { table, view } = this.#context;
    const [from, to] = view.range;
    const columns = Math.max(Math.round(this.#plot.width - 100), 100);
    const times = Array.from(
      { length: columns },
      (_, column) => from + ((column + 0.5) * (to - from)) / columns,
    );
    const values = this.#drawn.toReversed().flatMap((drawn) => {
      const { lines, isRest } = drawn;
      const envelope = table.envelope(
        lines.map(({ read }) => read),
        view.range,
        columns,
      );
      const bridged = table.envelope(
        lines.map((line) => line.bridged),
        view.range,
        columns,
      ).high;
      drawn.envelope = envelope;
      // Where a gap is too narrow to see, a spike within it still counts.
      bridged.forEach((rate, column) => {
        const high = envelope.high[column];
        if (rate === null || high == null) return;
        envelope.high[column] = Math.max(high, rate);
        bridged[column] = null;
      });
      return isRest ? [envelope.high, bridged] : [envelope.high, envelope.low, envelope.mean, bridged];
    });
    this.#plot.setData([times, ...values]);
  }

  destroy(): void {
    for (const stop of this.#stops) stop();
    this.#plot.destroy();
  }

  #options(): Omit<uPlot.Options, 'width'> {
    const { view } = this.#context;
    const series: uPlot.Series[] = [{}];
    const bands: uPlot.Band[] = [];
    const add = (style: uPlot.Series) => series.push({ points: { show: false }, ...style }) - 1;
    for (const { color, isRest } of this.#drawn.toReversed()) {
      const high = add({ stroke: `${color}b0`, width: 1, ...(isRest ? { fill: `${color}20` } : {}) });
      if (!isRest) {
        bands.push({ series: [high, add({ stroke: `${color}00`, width: 1 })], fill: `${color}30` });
        add({ stroke: color, width: 1.5, ...(this.#drawn.length === 1 ? { fill: `${color}22` } : {}) });
      }
      add({ stroke: color, width: 1, dash: [2, 4] });
    }
    return {
      height: this.#drawn.length > 1 ? 170 : 130,
      padding: [8, PLOT_INSETS.right, 0, 0],
      legend: { show: false },
      series,
      bands,
      axes: axesFor(this.#unit),
      scales: {
        x: { time: false, range: () => [...view.range] },
        y: { range: (_plot, least, most) => [Math.min(least, 0), most > 0 ? most * 1.05 : 1] },
      },
      cursor: { show: false },
      hooks: { setSize: [() => this.draw()] },
    };
  }

  #readOut(): void {
    const seconds = this.#context.view.cursorSeconds;
    const idx = seconds === undefined ? undefined : this.#plot.valToIdx(seconds);
    this.#cursorTime.textContent = seconds === undefined ? '' : `at ${formatOffset(seconds)}`;
    for (const { readout, envelope } of this.#drawn) {
      const value = idx == null ? undefined : envelope?.high[idx];
      readout.textContent =
        value === undefined ? '' : value === null ? 'no reading' : formatQuantity(value, this.#unit);
    }
  }

  #figures(name: string): HTMLElement {
    const headings = ['mean', 'p99', 'peak', 'when'].map((text) => element('th', {}, text));
    const head = element('tr', {}, element('th', {}, element('h2', {}, name)), this.#cursorTime, ...headings);
    return element('table', {}, head, ...this.#drawn.map((drawn) => this.#row(drawn)));
  }

  #row({ label, color, lines, isRest, readout }: Drawn): HTMLElement {
    const { data, view, group, choice } = this.#context;
    const { mean, p99, peak, peakAtSeconds } = lines.reduce((most, line) =>
      line.peak > most.peak ? line : most,
    );
    const owner = group.targets.find((target) =>
      target.lines.some((line) => line && lines.includes(line) && line.peak === peak),
    );
    const reach = (data.detailSeconds * DETAILS_AROUND_PEAK) / 2;
    const onclick = () => {
      if (isRest && owner) choice.toggle(owner);
      view.zoom([peakAtSeconds - reach, peakAtSeconds + reach]);
    };
    const title = `Zoom to ${formatWallTime(data.startedAt, peakAtSeconds)}`;
    const cell = (value: number, isShown = true) =>
      element('td', {}, isShown ? formatQuantity(value, this.#unit) : '');
    return element(
      'tr',
      {},
      element(
        'td',
        { title: label, className: 'label' },
        swatch(color),
        element('span', { className: 'name' }, element('bdi', {}, label)),
      ),
      readout,
      cell(mean, !isRest),
      cell(p99, !isRest),
      cell(peak),
      element(
        'td',
        {},
        element('button', { className: 'link', title, onclick }, formatOffset(peakAtSeconds)),
      ),
    );
  }
}
