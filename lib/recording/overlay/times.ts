// The ways in which a file may write a time.
import { zoneOffsetMs } from '../../common/wall-clock.js';
import { type Cell, wordsOf } from './table.js';

export interface Time {
  /** Since the epoch. Without a zone, it is what the clock showed, as if that were UTC. */
  readonly ms: number;
  readonly hasZone: boolean;
}

const DATE = String.raw`(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)`;
const CLOCK = String.raw`(\d\d?):?(\d\d)(?::?(\d\d(?:[.,]\d+)?))?`;
const ZONE = String.raw`(?:UTC|GMT)?([+-](?:0\d|1[0-4])(?::?[0-5]\d)?)(?: [A-Z]{3,5})?|(Z|UTC|GMT)`;
const ISO = new RegExp(String.raw`^\[?${DATE}(?:[T_]| +)${CLOCK} ?(?:${ZONE})?\]?$`, 'i');
const EPOCH = /^(\d+)(?:[.,](\d+))?(?:e\+?(\d+))?$/i;
const DATE_ALONE = /^\d{4}[-/]\d\d[-/]\d\d$/;
const CLOCK_ALONE = /^\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:[ap]m|z|[+-][\d:]+))?$/i;
const YEAR_LAST = /^\d\d?[-/.]\d\d?[-/.](?:\d{4}\b|\d\d,? \d\d?:)/;

/** A number is a time if it falls between 2000 and 2100 in one of these units, which it cannot in two. */
const [EARLIEST_MS, LATEST_MS] = [Date.UTC(2000, 0), Date.UTC(2100, 0)];
const UNITS_PER_MS = [1e-3, 1, 1e3, 1e6];
/** A spreadsheet keeps no more digits than this when it turns to an exponent. */
const ROUNDED_DIGITS = 6;

const TIME_WORDS = /^(?:time|timestamp|stamp|ts|t|datetime|date|epoch|when|at)$/;
const TIME_DETAILS = /^(?:unix|iso|iso8601|utc|gmt|local|s|sec|secs|seconds|ms|millis|us|µs|ns)$/;

function fromEpoch(count: number): Time | undefined {
  for (const units of UNITS_PER_MS) {
    const ms = count / units;
    if (ms >= EARLIEST_MS && ms < LATEST_MS) return { ms, hasZone: true };
  }
  return undefined;
}

function isRounded([, whole = '', fraction = '', exponent]: RegExpExecArray): boolean {
  return exponent !== undefined && whole.length + fraction.length <= ROUNDED_DIGITS;
}

export function parseTime(cell: Cell): Time | undefined {
  if (typeof cell === 'number') return fromEpoch(cell);
  const epoch = EPOCH.exec(cell);
  if (epoch) return isRounded(epoch) ? undefined : fromEpoch(Number(cell.replace(',', '.')));
  const iso = ISO.exec(cell);
  if (!iso) return undefined;
  const [, year, month, day, hour, minute, second = '0', offset, utc] = iso;
  const seconds = Number(second.replace(',', '.'));
  const date = new Date(Date.UTC(Number(year), Number(month) - 1, Number(day), Number(hour), Number(minute)));
  // Date takes 30 February for 2 March. The 61st second is a leap second.
  const exists = date.getUTCMonth() + 1 === Number(month) && Number(hour) < 24 && Number(minute) < 60;
  if (!exists || seconds >= 61 || Number(year) < 1970) return undefined;
  const ms = date.getTime() + seconds * 1000 - (offset ? zoneOffsetMs(offset) : 0);
  return { ms, hasZone: (offset ?? utc) !== undefined };
}

export const isDateAlone = (cell: Cell) => DATE_ALONE.test(`${cell}`);
export const isClockAlone = (cell: Cell) => CLOCK_ALONE.test(`${cell}`);

function isRoundedTime(text: string): boolean {
  const epoch = EPOCH.exec(text);
  return epoch !== null && isRounded(epoch) && fromEpoch(Number(text.replace(',', '.'))) !== undefined;
}

/** Whether it was meant as a time, even if it cannot be read as one. */
export function looksLikeTime(cell: Cell): boolean {
  const text = `${cell}`;
  const isOtherDate = (YEAR_LAST.test(text) || /^\d{4}-\d\d-\d\d/.test(text)) && !/[;|\t]|,\S/.test(text);
  return parseTime(cell) !== undefined || isOtherDate || isClockAlone(text) || isRoundedTime(text);
}

/** The rest of a sentence that begins with the cell: why `parseTime` gave nothing, and the fix. */
export function whyNotTime(cell: Cell): string {
  const text = `${cell}`;
  const fix = 'Write times in ISO 8601, as in 2026-03-01T14:03:20.250Z, or since the epoch.';
  if (isRoundedTime(text))
    return 'is a time that has lost its last digits, as when a spreadsheet saves it. Use the original file, or format the column as a number before saving.';
  if (YEAR_LAST.test(text)) return `is in a form that may have the day or the month first. ${fix}`;
  if (isDateAlone(text)) return `has no time of day. ${fix}`;
  if (isClockAlone(text)) return `has no date. ${fix}`;
  if (parseTime(text.replace(/ [A-Z]{3,5}$/, '')))
    return 'names its zone by letters, which several zones may share. Give the offset, as in +01:00.';
  if (EPOCH.test(text))
    return `is not a time since the epoch in seconds, ms, µs or ns. It may count from the start of a test, or be a spreadsheet's day number. ${fix}`;
  return `is not a time. ${fix}`;
}

/** How surely a column's name says that it holds the rows' times: 3 for `time` itself, and 0 for not at all. */
export function rankAsTimeName(name: string): number {
  const words = wordsOf(name).filter((word) => !TIME_DETAILS.test(word));
  if (words.join() === 'time') return 3;
  if (!TIME_WORDS.test(words.at(-1) ?? '')) return 0;
  return words.every((word) => TIME_WORDS.test(word)) ? 2 : 1;
}
