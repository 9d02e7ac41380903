import { formatQuantity } from '../../export/quantity.js';
import { axis, chart, type uPlot } from '../chart.js';
import { element } from '../dom.js';
import { CLOCK_STEPS, valueAxis } from '../recording/axes.js';
import { announce, nameCell, titleCell } from '../recording/legend.js';
import { type Figure, latest, type Model, type Track, valuesOf } from './model.js';

export interface PanelSpec {
  readonly title: string;
  readonly unit: string;
  /** The same in words. */
  readonly shownUnit: string;
  readonly figure: Figure;
  /** The top of the band above the line. */
  readonly high?: Figure;
  /** The least that the axis reaches, so that noise does not fill the chart. */
  readonly least: number;
}

interface Line {
  readonly track: Track;
  readonly color: string;
  readonly cells: Record<'now' | 'mean' | 'peak', HTMLElement>;
  values: (number | null)[];
}

const clockTime = (seconds: number) => new Date(seconds * 1000).toTimeString().slice(0, 8);

/** One figure of the tracks in view: its chart, and a row of numbers for each. */
export class LivePanel {
  readonly #spec: PanelSpec;
  readonly #lines: Line[];
  readonly #nowHeading = element('th', {}, 'now');
  readonly #plot: uPlot;

  constructor(parent: HTMLElement, spec: PanelSpec, shown: readonly (readonly [Track, string])[]) {
    const cell = (className = '') => element('td', { className });
    this.#spec = spec;
    this.#lines = shown.map(([track, color]) => ({
      track,
      color,
      cells: { now: cell('readout'), mean: cell(), peak: cell() },
      values: [],
    }));
    const head = element(
      'tr',
      {},
      titleCell(spec.title, spec.shownUnit),
      this.#nowHeading,
      element('th', {}, 'mean'),
      element('th', {}, 'peak'),
    );
    const rows = this.#lines.map(({ track, color, cells }) =>
      element('tr', {}, nameCell(track.label, color, track.id), ...Object.values(cells)),
    );
    const canvas = element('div', { className: 'plot' });
    parent.append(
      element(
        'section',
        { className: 'card panel', ariaLabel: spec.title },
        element('table', {}, head, ...rows),
        canvas,
      ),
    );
    this.#plot = chart(canvas, this.#options(), [[]]);
    this.#plot.over.tabIndex = 0;
    this.#plot.over.onkeydown = (event) => this.#stepCursor(event);
    this.#plot.over.onblur = () => this.#plot.setCursor({ left: -10, top: -10 });
  }

  focus(): void {
    this.#plot.over.focus({ preventScroll: true });
  }

  draw(model: Model, seconds: number): void {
    const { figure, high } = this.#spec;
    const ticks = model.ticksOf(seconds);
    const series = this.#lines.flatMap((line) => {
      line.values = valuesOf(line.track, figure, ticks);
      const highs = high ? valuesOf(line.track, high, ticks) : line.values;
      const known = line.values.filter((value) => value !== null);
      line.cells.mean.textContent = this.#format(
        known.reduce((sum, value) => sum + value, 0) / known.length,
        '',
      );
      line.cells.peak.textContent = this.#format(
        highs.reduce((most: number, value) => Math.max(most, value ?? most), -Infinity),
        '',
      );
      return high ? [highs, line.values] : [line.values];
    });
    this.#plot.setData([ticks.map((tick) => model.timeOf(tick)), ...series]);
    this.#readOut(this.#plot);
  }

  destroy(): void {
    this.#plot.destroy();
  }

  /** The cursor starts at the newest reading. */
  #stepCursor(event: KeyboardEvent): void {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const plot = this.#plot;
    const [times] = plot.data;
    const next = (plot.cursor.idx ?? times.length) + step * (event.shiftKey ? 10 : 1);
    const seconds = times[Math.min(Math.max(next, 0), times.length - 1)] ?? 0;
    plot.setCursor({ left: Math.max(plot.valToPos(seconds, 'x'), 0), top: 1 });
  }

  #format(value: number, otherwise: string): string {
    return Number.isFinite(value) ? formatQuantity(value, this.#spec.unit) : otherwise;
  }

  #readOut({ cursor: { idx }, data: [times], over }: uPlot): void {
    const seconds = idx == null ? undefined : times?.[idx];
    this.#nowHeading.textContent = seconds === undefined ? 'now' : `at ${clockTime(seconds)}`;
    for (const { track, cells, values } of this.#lines) {
      cells.now.textContent =
        idx == null
          ? this.#format(latest(track, this.#spec.figure), track.hasEnded ? 'ended' : 'absent')
          : this.#format(values[idx] ?? Number.NaN, 'no reading');
    }
    const spoken = this.#lines.map(({ track, cells }) => `${track.label} ${cells.now.textContent}`);
    const share = idx == null || !times ? 1 : idx / (times.length - 1);
    announce(over, this.#spec.title, share, [this.#nowHeading.textContent, ...spoken]);
  }

  #options(): Omit<uPlot.Options, 'width'> {
    const { unit, high, least } = this.#spec;
    const series: uPlot.Series[] = [{}];
    const bands: uPlot.Band[] = [];
    const add = (style: uPlot.Series) => series.push({ points: { show: false }, ...style }) - 1;
    for (const { color } of this.#lines) {
      const top = high && add({ stroke: `${color}50`, width: 1 });
      const line = add({
        stroke: color,
        width: 1.5,
        ...(this.#lines.length === 1 && { fill: `${color}22` }),
      });
      if (top) bands.push({ series: [top, line], fill: `${color}24` });
    }
    return {
      height: 190,
      padding: [8, 24, 0, 0],
      legend: { show: false },
      series,
      bands,
      axes: [
        axis({ size: 28, space: 90, incrs: CLOCK_STEPS, values: (_plot, ticks) => ticks.map(clockTime) }),
        valueAxis(unit),
      ],
      scales: {
        x: { time: false },
        y: { range: (_plot, _least, most) => [0, Math.max((most ?? 0) * 1.05, least)] },
      },
      cursor: { y: false, points: { show: false }, drag: { x: false }, sync: { key: 'time' } },
      hooks: { setCursor: [(plot) => this.#readOut(plot)] },
    };
  }
}
