import { chart, type uPlot } from '../chart.js';
import { element } from '../dom.js';
import { axesFor, PLOT_INSETS } from '../recording/axes.js';
import { steerTime } from '../recording/steer.js';
import type { TimeView } from '../recording/view.js';

export interface PlotContent {
  readonly height: number;
  /** The ends of the axis of values. Without it there is none. */
  readonly valueRange?: () => [number, number];
  /** Called whenever the axes have been drawn. */
  paint(plot: uPlot): void;
}

/** A chart with nothing on it but what `paint` draws, whose axis of time is that of the recording's charts. */
export function timePlot(
  parent: HTMLElement,
  view: TimeView,
  { height, valueRange, paint }: PlotContent,
): uPlot {
  const canvas = element('div', { className: 'plot' });
  parent.append(canvas);
  const [time, value] = axesFor('count') as [uPlot.Axis, uPlot.Axis];
  const data = (): uPlot.AlignedData => [[...view.range], [0, 0]];
  const plot = chart(
    canvas,
    {
      height,
      padding: [8, PLOT_INSETS.right, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [time, valueRange ? value : { ...value, grid: { show: false }, values: () => [] }],
      scales: {
        x: { time: false, range: () => [...view.range] },
        y: { range: valueRange ?? (() => [0, 1]) },
      },
      hooks: { draw: [paint] },
    },
    data(),
  );
  steerTime(plot.over, view);
  view.onZoom(() => plot.setData(data()));
  return plot;
}

/** How far across the view a time is, from 0 to 1. */
export const shareOf = (seconds: number, { range: [from, to] }: TimeView) => (seconds - from) / (to - from);
