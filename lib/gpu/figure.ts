import { describeReason, type Reason } from '../metrics/reasons.js';

/** A number, or the reason that there is none. */
export type GpuFigure = number | Reason;

/** A sum with an unknown term is unknown. */
export function sumFigures(figures: readonly GpuFigure[]): GpuFigure {
  let sum = 0;
  for (const figure of figures) {
    if (typeof figure !== 'number') return figure;
    sum += figure;
  }
  return sum;
}

/** Returns the numbers, and files each reason in `unavailable` under `path`. */
export function splitFigures<Name extends string>(
  figures: Readonly<Partial<Record<Name, GpuFigure>>>,
  path: string,
  unavailable: Record<string, string>,
): Partial<Record<Name, number>> {
  const numbers: Partial<Record<Name, number>> = {};
  for (const [name, figure] of Object.entries(figures) as [Name, GpuFigure][]) {
    if (typeof figure === 'number') numbers[name] = figure;
    else unavailable[`${path}.${name}`] = describeReason(figure);
  }
  return numbers;
}
