import { constants } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { withDeadline } from '../common/deadline.js';
import { isMacOs } from '../common/platform.js';
import { type ProcessRecord, readProcesses } from '../native/process-table.js';
import { History } from './history.js';

export interface Status {
  /** Percent, 100 for each core, since the last call for this pid or else since the process started. */
  cpu: number;
  /** Resident bytes. */
  memory: number;
  /** Milliseconds of user and system time. */
  ctime: number;
  /** Milliseconds since it started. */
  elapsed: number;
  /** When it was read, in milliseconds since the epoch. */
  timestamp: number;
  pid: number;
  ppid: number;
}

export interface Options {
  /** Milliseconds for which a pid's last reading is remembered. 60,000 by default. */
  maxage?: number;
  /** Accepted, and changes nothing. */
  usePs?: boolean;
}

type Pid = number | string;
/** As in pidusage's own types, this does not show that the entry of a pid that has gone is `null`. */
type Statuses = Record<string, Status>;
type Callback<Result> = (error: Error | null, stats: Result) => void;

const DEADLINE_MS = 10_000;
const DEFAULT_MAX_AGE_MS = 60_000;
const LARGEST_PID = 2 ** 31 - 1;

/** ps does not say when, in the tens of milliseconds that it runs for, it read each process. */
const SHORTEST_PS_WINDOW_SECONDS = 0.5;

const history = new History(isMacOs() ? SHORTEST_PS_WINDOW_SECONDS : undefined);

function parsePids(given: readonly unknown[]): number[] {
  if (given.length === 0) throw new TypeError('You must provide at least one pid');
  const pids = Array.from(given, (pid) => Number.parseInt(String(pid), 10));
  if (!pids.every((pid) => pid >= 0)) throw new TypeError('One of the pids provided is invalid');
  return [...new Set(pids)];
}

function errorOf({ pid, errno }: ProcessRecord): Error {
  const isGone = errno === constants.errno.ESRCH;
  const number = isGone ? -constants.errno.ENOENT : -errno;
  const code = getSystemErrorName(number);
  const path = `/proc/${pid}/stat`;
  const message = isGone
    ? 'No matching pid found'
    : `${code}: cannot read ${isMacOs() ? `process ${pid}` : path}`;
  return Object.assign(new Error(message), { errno: number, code }, !isMacOs() && { syscall: 'open', path });
}

function read(pids: readonly number[]): Promise<ProcessRecord[]> {
  if (isMacOs()) return import('./from-ps.js').then(({ sampleWithPs }) => sampleWithPs(pids));
  const reading = readProcesses(pids.map((pid) => Math.min(pid, LARGEST_PID)));
  return withDeadline(reading, DEADLINE_MS, 'reading /proc');
}

async function measure(given: Pid | readonly Pid[], options: Options | undefined): Promise<unknown> {
  const pids = parsePids([given].flat());
  const maxAgeMs = Number.parseFloat(String(options?.maxage ?? process.env.PIDUSAGE_MAXAGE));
  const maxAgeSeconds = (Number.isNaN(maxAgeMs) ? DEFAULT_MAX_AGE_MS : maxAgeMs) / 1000;
  const records = await read(pids);
  const epochMs = Date.now() - Number(process.hrtime.bigint()) / 1e6;
  const statuses = records.map((record) =>
    record.errno
      ? null
      : {
          cpu: history.percentOf(record, maxAgeSeconds),
          memory: record.rssBytes,
          ctime: record.cpuSeconds * 1000,
          elapsed: Math.max(Math.round(record.ageSeconds * 1000), 0),
          timestamp: Math.round(epochMs + record.timeSeconds * 1000),
          pid: record.pid,
          ppid: record.parentPid,
        },
  );
  if (records.length === 1 && records[0]?.errno) throw errorOf(records[0]);
  return Array.isArray(given)
    ? Object.fromEntries(pids.map((pid, index) => [pid, statuses[index]]))
    : statuses[0];
}

/** The CPU and memory of one process, or of each of several, as the pidusage package gives them. */
function pidusage(pid: Pid, options?: Options): Promise<Status>;
function pidusage(pids: readonly Pid[], options?: Options): Promise<Statuses>;
function pidusage(pid: Pid, callback: Callback<Status>): void;
function pidusage(pids: readonly Pid[], callback: Callback<Statuses>): void;
function pidusage(pid: Pid, options: Options | undefined, callback: Callback<Status>): void;
function pidusage(pids: readonly Pid[], options: Options | undefined, callback: Callback<Statuses>): void;
function pidusage(
  pids: Pid | readonly Pid[],
  options?: Options | Callback<never>,
  callback?: Callback<never>,
): Promise<unknown> | undefined {
  const result = measure(pids, typeof options === 'function' ? undefined : options);
  const done = typeof options === 'function' ? options : callback;
  if (typeof done !== 'function') return result;
  // Outside the promise, so that what the callback throws is an uncaught exception and not a rejection.
  result.then(
    (stats) => process.nextTick(done, null, stats),
    (error) => process.nextTick(done, error),
  );
  return undefined;
}

/** Forgets every pid's last reading. */
export function clear(): void {
  history.clear();
}
pidusage.clear = clear;

// The second name is what require() gives.
export { pidusage as default, pidusage as 'module.exports' };
