import type { MetricKey } from '../../metrics/bench-metrics.js';
import type { BenchRun, CommandReport } from '../../metrics/bench-report.js';
import { axis, chart, colorAt, uPlot } from '../chart.js';

export type Format = (value: number) => string;

const FAILED_COLOR = '#888888';

/** As in the tables: less the shell's start-up. */
function correctedValue({ values }: BenchRun, { metrics }: CommandReport, key: MetricKey): number | null {
  const value = values[key];
  return value === undefined ? null : Math.max(value - (metrics[key]?.subtracted ?? 0), 0);
}

const ticksBy = (format: Format) => (_: uPlot, ticks: number[]) =>
  ticks.map((tick) => format(tick).replace(/\.0+ |(\.\d*[1-9])0+ /, '$1 '));
const WHOLE_STEPS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((power) => [power, 2 * power, 5 * power]);

export function drawDistribution(
  parent: HTMLElement,
  result: CommandReport,
  key: MetricKey,
  color: string,
  format: Format,
): uPlot {
  const { min = 0, max = 0, count = 0 } = result.metrics[key] ?? {};
  const bins = max > min ? Math.min(Math.ceil(2 * Math.sqrt(count)), 60) : 1;
  const width = (max - min) / bins || Math.max(min / 100, 1e-6);
  const counts = new Array<number>(bins).fill(0);
  for (const run of result.runs) {
    const value = run.counted ? correctedValue(run, result, key) : null;
    if (value === null) continue;
    const bin = Math.min(Math.floor((value - min) / width), bins - 1);
    counts[bin] = (counts[bin] ?? 0) + 1;
  }
  const start = max > min ? min : min - width / 2;
  const paths = uPlot.paths.bars?.({ size: [0.92, 60] });
  return chart(
    parent,
    {
      height: 190,
      legend: { show: false },
      cursor: { show: false },
      padding: [10, 36, 0, 0],
      scales: {
        x: { time: false, range: [Math.max(start - width / 2, -width), start + (bins + 0.5) * width] },
        y: { range: (_, __, most) => [0, most] },
      },
      axes: [
        axis({ values: ticksBy(format), space: 60, size: 30 }),
        axis({ label: 'runs', incrs: WHOLE_STEPS, size: 40 }),
      ],
      series: [{}, { fill: `${color}cc`, width: 0, paths, points: { show: false } }],
    },
    [counts.map((_, bin) => start + (bin + 0.5) * width), counts],
  );
}

/** Every run at the time when it was made, which shows drift and disturbances. */
export function drawRunOrder(
  parent: HTMLElement,
  results: readonly CommandReport[],
  key: MetricKey,
  format: Format,
): uPlot {
  const points = results
    .flatMap((result, index) =>
      result.runs.map((run) => ({
        at: run.startSeconds,
        value: correctedValue(run, result, key),
        series: run.outcome === 'ok' ? index : results.length,
      })),
    )
    .sort((left, right) => left.at - right.at);
  const labels = results.map(({ label }) => label);
  if (points.some(({ series }) => series === results.length)) labels.push('failed or hit a limit');
  const dots = (label: string, index: number): uPlot.Series => {
    const color = index < results.length ? colorAt(index) : FAILED_COLOR;
    const fill = index < results.length ? `${color}aa` : 'transparent';
    return {
      label,
      stroke: color,
      fill,
      paths: () => null,
      points: { show: true, size: points.length > 500 ? 4 : 7, fill },
    };
  };
  const end = points.at(-1)?.at ?? 0;
  return chart(
    parent,
    {
      height: 300,
      legend: { live: false },
      cursor: { points: { show: false } },
      scales: { x: { time: false, range: (_, from, to) => [from - end / 200, to + end / 200] } },
      axes: [axis({ label: 'seconds since the start' }), axis({ values: ticksBy(format), size: 90 })],
      series: [{}, ...labels.map(dots)],
    },
    [
      points.map(({ at }) => at),
      ...labels.map((_, index) => points.map(({ series, value }) => (series === index ? value : null))),
    ],
  );
}
