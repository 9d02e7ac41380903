import { invalidArgument } from '../common/errors.js';

/** `name` is what an error calls the value. */
export type Parser<T> = (value: unknown, name: string) => T;

export function parseNumber(
  value: unknown,
  name: string,
  { from, to, whole = false }: { from: number; to: number; whole?: boolean },
): number {
  const number = typeof value === 'string' && /^\s*(\d+\.?\d*|\.\d+)\s*$/.test(value) ? Number(value) : value;
  if (typeof number === 'number' && number >= from && number <= to && (!whole || Number.isInteger(number))) {
    return number;
  }
  throw invalidArgument(`${name}: "${value}" is not a ${whole ? 'whole ' : ''}number from ${from} to ${to}.`);
}

export function unlessUnlimited<T>(parse: Parser<T>): Parser<T | null> {
  return (value, name) =>
    value === Number.POSITIVE_INFINITY || value === 'unlimited' ? null : parse(value, name);
}
