import { invalidArgument } from '../common/errors.js';

/** Milliseconds, or text such as `250ms`, `10secs` or `1h30m`. */
export type Duration = number | string;

/** Bytes, or text such as `512MiB` or `1.5G`. K, M, G and T are powers of 1024 however they are spelt. */
export type Size = number | string;

const NUMBER = String.raw`(\d+\.?\d*|\.\d+)`;
const DURATION_PART = new RegExp(String.raw`${NUMBER}\s*([a-zµμ]+)\s*`, 'gy');
const SIZE = new RegExp(String.raw`^${NUMBER}\s*(?:([kmgtp])i?)?(?:b|bytes?)?$`);

const MILLISECONDS_PER_UNIT: ReadonlyArray<[RegExp, number]> = [
  [/^(ns|nanoseconds?)$/, 1e-6],
  [/^([uµμ]s|usecs?|microseconds?)$/, 1e-3],
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];

function durationFromText(text: string): number {
  if (text === '0') return 0;
  let total = 0;
  let consumed = 0;
  for (const [part, amount, unit = ''] of text.matchAll(DURATION_PART)) {
    total += Number(amount) * (MILLISECONDS_PER_UNIT.find(([names]) => names.test(unit))?.[1] ?? Number.NaN);
    consumed += part.length;
  }
  return consumed > 0 && consumed === text.length ? total : Number.NaN;
}

function sizeFromText(text: string): number {
  const [, amount, prefix] = SIZE.exec(text) ?? [];
  return Number(amount) * 1024 ** (prefix ? 'kmgtp'.indexOf(prefix) + 1 : 0);
}

function parseQuantity(value: unknown, fromText: (text: string) => number): number | undefined {
  const amount = typeof value === 'string' ? fromText(value.trim().toLowerCase()) : value;
  return typeof amount === 'number' && amount >= 0 && amount <= Number.MAX_SAFE_INTEGER ? amount : undefined;
}

/** Milliseconds. Text needs a unit, because tools disagree on what a bare number means. */
export function parseDuration(value: Duration, option: string): number {
  const milliseconds = parseQuantity(value, durationFromText);
  if (milliseconds !== undefined) return milliseconds;
  throw invalidArgument(
    `${option}: "${value}" is not a duration. Give a number and a unit, as in 250ms, 10s or 5m.`,
  );
}

/** Whole bytes. */
export function parseSize(value: Size, option: string): number {
  const bytes = parseQuantity(value, sizeFromText);
  if (bytes !== undefined) return Math.round(bytes);
  throw invalidArgument(
    `${option}: "${value}" is not a size. Give a number and a unit, as in 512M or 1.5GiB.`,
  );
}
