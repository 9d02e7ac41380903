// How terminals and pages word a series' values. Browsers load this too.
import { formatBytes, formatCount } from '../metrics/format.js';

const PREFIXES = ['', 'k', 'M', 'G', 'T', 'P'];

const SYMBOLS = new Map(
  Object.entries({ seconds: 's', watts: 'W', joules: 'J', 'joules/s': 'W', celsius: '°C', hertz: 'Hz' }),
);

const threeDigits = (value: number) => `${Number(value.toPrecision(3))}`;

function formatNumber(value: number): string {
  if (Math.abs(value) < 100) return threeDigits(value);
  if (Math.abs(value) < 1e5) return formatCount(value);
  const power = Math.min(Math.floor(Math.log10(Math.abs(value)) / 3), PREFIXES.length - 1);
  return `${threeDigits(value / 1000 ** power)}${PREFIXES[power]}`;
}

/** Seconds a second are a percentage, so 100% of CPU is one core. */
export function formatQuantity(value: number, unit: string): string {
  if (unit === 'seconds/s' || unit === 'ratio') return `${(value * 100).toFixed(1)}%`;
  if (unit === 'percent') return `${value.toFixed(1)}%`;
  if (SYMBOLS.has(unit)) return `${formatNumber(value)} ${SYMBOLS.get(unit)}`.replace(/([kMGTP]) /, ' $1');
  if (unit.endsWith('/s')) return `${formatQuantity(value, unit.slice(0, -2))}/s`;
  if (unit === 'bytes') return formatBytes(value);
  if (unit === 'count') return formatNumber(value);
  return `${formatNumber(value)} ${unit}`;
}

/** Time into a recording: `4.250 s`, `12:04.250` or `3:12:04.250`. */
export function formatOffset(seconds: number, decimals = 3): string {
  const rounded = Number(seconds.toFixed(decimals));
  if (rounded < 60) return `${rounded.toFixed(decimals)} s`;
  const minutes = Math.floor(rounded / 60);
  const rest = (rounded - minutes * 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, '0');
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${`${minutes % 60}`.padStart(2, '0')}:${rest}`;
}

/** The same in words, for a length of time. */
export function formatSpan(seconds: number): string {
  if (seconds < 1) return `${threeDigits(seconds * 1000)} ms`;
  if (seconds < 120) return `${threeDigits(seconds)} s`;
  return seconds < 7200 ? `${threeDigits(seconds / 60)} min` : `${threeDigits(seconds / 3600)} h`;
}

/** A clock that keeps one distance from UTC, so that it reads the same wherever a page is opened. */
export interface WallClock {
  readonly startedAt: string;
  readonly utcOffsetMinutes: number;
}

/** This machine's, as it stood at `seconds`. */
export const localClock = (startedAt: string, seconds: number): WallClock => ({
  startedAt,
  utcOffsetMinutes: -new Date(Date.parse(startedAt) + seconds * 1000).getTimezoneOffset(),
});

/** As in `UTC` or `UTC+05:30`. */
export function formatZone(utcOffsetMinutes: number): string {
  const distance = new Date(Math.abs(utcOffsetMinutes) * 60_000).toISOString().slice(11, 16);
  return utcOffsetMinutes === 0 ? 'UTC' : `UTC${utcOffsetMinutes > 0 ? '+' : '-'}${distance}`;
}

/** As in `2026-03-01 14:05:09.250 UTC+01:00`. */
export function formatClock({ startedAt, utcOffsetMinutes }: WallClock, seconds: number): string {
  const time = new Date(Date.parse(startedAt) + seconds * 1000 + utcOffsetMinutes * 60_000);
  return `${time.toISOString().slice(0, -1).replace('T', ' ')} ${formatZone(utcOffsetMinutes)}`;
}

/** Local time, as in `2026-03-01 14:05:09.250`. */
export function formatWallTime(startedAt: string, seconds: number): string {
  return formatClock(localClock(startedAt, seconds), seconds).replace(/ UTC.*/, '');
}

/** A part of a whole, from 0 to 1. One that is not nothing never reads as 0. */
export const formatShare = (share: number) =>
  share > 0 && share < 0.0005 ? '<0.1%' : `${(100 * share).toFixed(1)}%`;
