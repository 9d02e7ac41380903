import { formatOffset, formatQuantity } from '../../export/quantity.js';
import { axis, type uPlot } from '../chart.js';

/** 1, 2 and 5 times each of these powers of ten. */
const roundSteps = (least: number, most: number) =>
  Array.from({ length: most - least + 1 }, (_, at) => least + at).flatMap((power) =>
    [1, 2, 5].map((digit) => Number(`${digit}e${power}`)),
  );

const FRACTIONS = roundSteps(-4, -1);
export const CLOCK_STEPS = [1, 60].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit));
const HOUR_STEPS = [1, 2, 3, 6, 12, 24, 48, 120, 240, 720, 2400].map((hours) => hours * 3600);
const BYTE_STEPS = Array.from({ length: 56 }, (_, power) => 2 ** power);

/** A percentage is shown with one decimal, so a finer step, or one of 0.25%, would get wrong labels. */
function stepsOf(unit: string): number[] {
  if (unit.startsWith('bytes')) return BYTE_STEPS;
  return roundSteps(unit === 'percent' ? -1 : unit === 'seconds/s' || unit === 'ratio' ? -3 : -9, 18);
}

/** Every plot begins and ends this many pixels inside the padding of its `.card`, so that their times line up. */
export const PLOT_INSETS = { left: 72, right: 24 } as const;

export const valueAxis = (unit: string) =>
  axis({
    size: PLOT_INSETS.left,
    space: 22,
    gap: 4,
    ticks: { show: false },
    incrs: stepsOf(unit),
    values: (_plot, ticks) => ticks.map((value) => formatQuantity(value, unit).replace(/\.0(?!\d)/, '')),
  });

const decimalsFor = (step: number) => Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
const pixelsOf = (label: string) => 7 * label.length;

export function axesFor(unit: string): uPlot.Axis[] {
  return [
    axis({
      size: 28,
      // A narrow plot has its labels closer together, so that there are still several.
      space: (_plot, _axis, from, to, width) =>
        Math.max(pixelsOf(formatOffset(to, decimalsFor((to - from) / 10))) + 14, Math.min(width / 6, 90)),
      incrs: [...FRACTIONS, ...CLOCK_STEPS, ...HOUR_STEPS],
      values: (plot, ticks, _axis, _space, step) =>
        ticks.map((seconds) => {
          const label = formatOffset(seconds, decimalsFor(step));
          const end = PLOT_INSETS.left + plot.valToPos(seconds, 'x') + pixelsOf(label) / 2;
          return end <= plot.width ? label : '';
        }),
    }),
    valueAxis(unit),
  ];
}
