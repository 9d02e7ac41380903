import { existsSync, readFileSync, statSync } from 'node:fs';
import { IsometerError, invalidArgument, messageOf } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import { parseSize, type Size } from '../metrics/units.js';
import { parseNumber } from './quantities.js';

export interface IoLimit {
  /** A block device, `major:minor`, or any file on the disk. By default, the disk of the current directory. */
  device?: string;
  readBytesPerSecond?: Size;
  writeBytesPerSecond?: Size;
  readsPerSecond?: number | string;
  writesPerSecond?: number | string;
}

export const IO_RATES = [
  'readBytesPerSecond',
  'writeBytesPerSecond',
  'readsPerSecond',
  'writesPerSecond',
] as const;

export type IoRate = (typeof IO_RATES)[number];

/** `device` is a whole disk, as `major:minor`. */
export type ResolvedIoLimit = { device: string } & { [Rate in IoRate]?: number };

function deviceNumberOf(path: string): string {
  try {
    const stats = statSync(path, { bigint: true });
    const id = stats.isBlockDevice() ? stats.rdev : stats.dev;
    return `${(id >> 8n) & 0xfffn}:${(id & 0xffn) | ((id >> 12n) & 0xffffff00n)}`;
  } catch (error) {
    throw invalidArgument(`io limit: cannot find the device "${path}": ${messageOf(error)}`);
  }
}

/** The kernel throttles whole disks, not partitions. */
function diskOf(device: string): string {
  const number = /^\d+:\d+$/.test(device) ? device : deviceNumberOf(device);
  const sysfs = `/sys/dev/block/${number}`;
  if (!existsSync(sysfs)) {
    throw new IsometerError(
      'LIMIT_UNENFORCEABLE',
      `io limit: "${device}" is not on a block device. Name the disk, as in /dev/sda (lsblk lists them).`,
    );
  }
  return existsSync(`${sysfs}/partition`) ? readFileSync(`${sysfs}/../dev`, 'utf8').trim() : number;
}

/** Slower than a page a second, a workload would seem to hang. */
const SLOWEST_BYTES_PER_SECOND = 4096;

function parseByteRate(value: Size, name: string): number {
  const bytes = parseSize(typeof value === 'string' ? value.replace(/\/s$/, '') : value, name);
  if (bytes >= SLOWEST_BYTES_PER_SECOND)
    return parseNumber(bytes, name, { from: SLOWEST_BYTES_PER_SECOND, to: 2 ** 50, whole: true });
  throw invalidArgument(`${name}: ${bytes} bytes a second is less than one page. Give a unit, as in 10M.`);
}

/** The kernel refuses a rate of 1, and takes the largest of its type for no limit. */
const parseOperationRate = (value: unknown, name: string) =>
  parseNumber(value, name, { from: 2, to: 2 ** 31, whole: true });

function parseIoLimit(limit: IoLimit): ResolvedIoLimit {
  checkOptionNames(limit, ['device', ...IO_RATES], 'the io limits');
  const rates = IO_RATES.flatMap((rate) => {
    const value = limit[rate];
    if (value === undefined) return [];
    const name = `io limit ${rate}`;
    return [[rate, rate.includes('Bytes') ? parseByteRate(value, name) : parseOperationRate(value, name)]];
  });
  if (rates.length === 0) throw invalidArgument(`io limit: give at least one of ${IO_RATES.join(', ')}.`);
  return { device: diskOf(`${limit.device ?? '.'}`), ...Object.fromEntries(rates) };
}

export function parseIoLimits(given: unknown): ResolvedIoLimit[] | null {
  const limits = (Array.isArray(given) ? given : [given]).map(parseIoLimit);
  if (new Set(limits.map(({ device }) => device)).size < limits.length) {
    throw invalidArgument('io limit: two entries are for the same disk. Join them into one.');
  }
  return limits.length > 0 ? limits : null;
}
