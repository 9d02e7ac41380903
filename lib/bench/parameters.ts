import { invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import type { CommandOptions, ParameterValues } from './options.js';

const MOST_COMBINATIONS = 100_000;
const DECIMAL = /^[+-]?(?=\.?\d)\d*(?:\.(\d*))?$/;

export type Combination = Record<string, string>;

function toDecimal(units: bigint, places: number): string {
  if (units < 0n) return `-${toDecimal(-units, places)}`;
  const digits = `${units}`.padStart(places + 1, '0');
  return places === 0 ? digits : `${digits.slice(0, -places)}.${digits.slice(-places)}`;
}

/** Counts in whole units of the last decimal place, so that 0.1 + 0.2 is 0.3. */
function scan(name: string, range: Extract<ParameterValues, { from: unknown }>): string[] {
  checkOptionNames(range, ['from', 'to', 'step'], `the fields of parameter ${name}`);
  const { from, to, step = 1 } = range;
  const placesOf = (bound: string | number) => {
    const match = DECIMAL.exec(`${bound}`);
    if (!match) throw invalidArgument(`parameter ${name}: "${bound}" is not a number.`);
    return match[1]?.length ?? 0;
  };
  const places = Math.max(placesOf(from), placesOf(step));
  const finest = Math.max(places, placesOf(to));
  if (finest > 0 && range.step === undefined)
    throw invalidArgument(`parameter ${name}: a range of fractions needs a step size.`);
  const units = (bound: string | number) => {
    const [whole, fraction = ''] = `${bound}`.split('.');
    return BigInt(whole + fraction.padEnd(finest, '0'));
  };
  const [first, last, stride] = [units(from), units(to), units(step)];
  if (stride <= 0n) throw invalidArgument(`parameter ${name}: the step must be above 0.`);
  if (last < first) throw invalidArgument(`parameter ${name}: the range from ${from} to ${to} is empty.`);
  const length = (last - first) / stride + 1n;
  if (length > MOST_COMBINATIONS)
    throw invalidArgument(`parameter ${name}: ${length} values are too many. Give a larger step.`);
  return Array.from({ length: Number(length) }, (_, index) =>
    toDecimal((first + BigInt(index) * stride) / 10n ** BigInt(finest - places), places),
  );
}

function valuesOf(name: string, values: ParameterValues): string[] {
  if (typeof values === 'object' && values !== null && 'from' in values) return scan(name, values);
  const list = [values].flat();
  if (list.length > 0 && list.every((value) => ['string', 'number'].includes(typeof value)))
    return list.map(String);
  throw invalidArgument(`parameter ${name}: give a value, a list of values, or from, to and step.`);
}

/** The first parameter changes fastest, as in hyperfine. */
export function combinationsOf(parameters: CommandOptions['parameters'] = {}): Combination[] {
  let combinations: Combination[] = [{}];
  for (const [name, given] of Object.entries(parameters)) {
    const values = valuesOf(name, given);
    if (combinations.length * values.length > MOST_COMBINATIONS)
      throw invalidArgument(`the parameters have over ${MOST_COMBINATIONS} combinations. Give fewer values.`);
    combinations = values.flatMap((value) => combinations.map((earlier) => ({ ...earlier, [name]: value })));
  }
  return combinations;
}

/** In one pass, so that a value which looks like `{name}` stays as it is. */
export function substitute(template: string, combination: Combination): string {
  return template.replace(/\{([^{}]*)\}/g, (whole, name: string) =>
    Object.hasOwn(combination, name) ? `${combination[name]}` : whole,
  );
}
