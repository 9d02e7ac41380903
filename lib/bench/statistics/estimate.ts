import { sum } from './describe.js';

const TRIMMED_SHARE = 0.2;
const DRIFT_BATCHES = 10;

/** A value for each round, with holes where there is none. */
export type RoundValues = readonly (number | undefined)[];

/** A trimmed mean, and what is known of its error. */
export interface Estimate {
  readonly value: number;
  readonly count: number;
  /** Holds against runs made at another time, so it allows for drift. */
  readonly standardError: number;
  /** Each round's share in the error. Two estimates from the same rounds have their drift in common. */
  readonly errors?: Float64Array;
}

const trimmedOf = (count: number) => Math.floor(count * TRIMMED_SHARE);

/** One less than the values kept is usual, but for pairs that covers 97% at 10 rounds in simulation. */
export const pairedDegrees = ({ count }: Estimate) => count - trimmedOf(count) - 1;
export const unpairedDegrees = ({ count }: Estimate) =>
  Math.min(count - 2 * trimmedOf(count), DRIFT_BATCHES) - 1;

export function dot(left: Float64Array, right: Float64Array): number {
  let total = 0;
  for (let round = 0; round < left.length; round++) total += (left[round] ?? 0) * (right[round] ?? 0);
  return total;
}

/** Runs that drift are not independent, which shows as batches of neighbours that differ more than chance allows. */
function standardErrorOf(errors: Float64Array): number {
  const independent = dot(errors, errors);
  if (errors.length < 2 * DRIFT_BATCHES) return Math.sqrt(independent);
  const edge = (batch: number) => Math.round((errors.length * batch) / DRIFT_BATCHES);
  const batches = Float64Array.from({ length: DRIFT_BATCHES }, (_, batch) =>
    sum(errors.subarray(edge(batch), edge(batch + 1))),
  );
  return Math.sqrt(Math.max(independent, (dot(batches, batches) * DRIFT_BATCHES) / (DRIFT_BATCHES - 1)));
}

/** The error of a trimmed mean comes from the winsorized values (Tukey and McLaughlin; Yuen). */
export function estimate(series: RoundValues): Estimate | undefined {
  const sorted = Float64Array.from(series.filter((value) => value !== undefined)).sort();
  const count = sorted.length;
  const middle = sorted.subarray(trimmedOf(count), count - trimmedOf(count));
  const [floor, ceiling] = [middle.at(0), middle.at(-1)];
  if (floor === undefined || ceiling === undefined) return undefined;

  const winsorize = (value: number) => Math.min(Math.max(value, floor), ceiling);
  const centre = sum(sorted.map(winsorize)) / count;
  const scale = Math.sqrt(Math.max(middle.length * (middle.length - 1), 1));
  const errors = Float64Array.from(series, (value) =>
    value === undefined ? 0 : (winsorize(value) - centre) / scale,
  );
  return { value: sum(middle) / middle.length, count, errors, standardError: standardErrorOf(errors) };
}

/** `total` less `part`, both from the same rounds. */
export function subtract(total: Estimate, part: Estimate): Estimate {
  const length = Math.max(total.errors?.length ?? 0, part.errors?.length ?? 0);
  const errors = Float64Array.from(
    { length },
    (_, round) => (total.errors?.[round] ?? 0) - (part.errors?.[round] ?? 0),
  );
  return {
    value: total.value - part.value,
    count: total.count,
    errors,
    standardError: standardErrorOf(errors),
  };
}

/** For comparing with an estimate from other rounds. */
export function unpaired({ value, count, standardError }: Estimate): Estimate {
  return { value, count, standardError };
}
