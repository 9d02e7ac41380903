import { invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import { type Duration, parseDuration, parseSize, type Size } from '../metrics/units.js';
import { formatCpuList, parseCpuList } from './cpu-list.js';
import { type IoLimit, parseIoLimits, type ResolvedIoLimit } from './io-limits.js';
import { type Parser, parseNumber, unlessUnlimited } from './quantities.js';

/** Caps that the workload cannot pass. `Infinity` or `'unlimited'` lifts one. */
export interface Limits {
  /** Cores' worth of CPU time, such as 0.5. */
  cpus?: number | string;
  /** Its share of a contended CPU, from 1 to 10000. Others have 100. */
  cpuWeight?: number | string;
  /** The CPUs that it may run on, such as `'0-3,8'`. */
  cpuset?: string;
  memory?: Size;
  /** Swap allowed on top of `memory`. None by default. */
  swap?: Size;
  /** Processes and threads. */
  pids?: number | string;
  /** How many whole GPUs it gets to itself. It can open no other. */
  gpus?: number | string;
  io?: IoLimit | readonly IoLimit[];
  /** Wall time, from the start of the command. */
  timeout?: Duration;
  cpuTime?: Duration;
  /** The time between SIGTERM and SIGKILL when a time limit is hit. 3 s by default. */
  killGrace?: Duration;
}

/** What a workload is expected to need. It sets its CPU share and protects its memory. */
export interface Requests {
  cpus?: number | string;
  memory?: Size;
}

/** `null` is a limit that was lifted. */
export interface ResolvedLimits {
  cpus?: number | null;
  cpuWeight?: number | null;
  cpuset?: string | null;
  memoryBytes?: number | null;
  swapBytes?: number | null;
  pids?: number | null;
  gpus?: number;
  io?: ResolvedIoLimit[] | null;
  timeoutSeconds?: number | null;
  cpuTimeSeconds?: number | null;
  killGraceSeconds?: number;
}

export interface ResolvedRequests {
  cpus?: number;
  memoryBytes?: number;
}

export interface Allotment {
  readonly requests: Readonly<ResolvedRequests>;
  readonly limits: Readonly<ResolvedLimits>;
}

export const NO_ALLOTMENT: Allotment = { requests: {}, limits: {} };
/** These need no cgroup. */
export const TIME_LIMITS: readonly string[] = ['timeoutSeconds', 'cpuTimeSeconds', 'killGraceSeconds'];
export const DEFAULT_KILL_GRACE_SECONDS = 3;

const SMALLEST_MEMORY_BYTES = 2 ** 20;
const LONGEST_SECONDS = 100 * 365 * 86_400;

const parseCpus: Parser<number> = (value, name) => parseNumber(value, name, { from: 0.01, to: 100_000 });

const parseMemory: Parser<number> = (value, name) => {
  const bytes = parseSize(value as Size, name);
  if (bytes >= SMALLEST_MEMORY_BYTES) return bytes;
  throw invalidArgument(`${name}: ${bytes} bytes is too little to start a process. Give a unit, as in 64M.`);
};

const parseSwap: Parser<number> = (value, name) => {
  const bytes = parseSize(value as Size, name);
  if (bytes === 0 || bytes >= SMALLEST_MEMORY_BYTES) return bytes;
  throw invalidArgument(
    `${name}: ${bytes} bytes is too little to be of use. Give a unit, as in 64M, or 0 for none.`,
  );
};

const parseSeconds: Parser<number> = (value, name) => {
  const seconds = parseDuration(value as Duration, name) / 1000;
  if (seconds <= LONGEST_SECONDS) return seconds;
  throw invalidArgument(`${name}: "${value}" is over 100 years. Leave it out for no limit.`);
};

export const parseGpuCount: Parser<number> = (value, name) => {
  if (/^\s*\d{1,9}\s*$/.test(`${value}`)) return Number(value);
  throw invalidArgument(`${name}: The 'gpus' resource must be an unsigned integer, and "${value}" is not.`);
};

/** Zero is no limit, as for timeout(1). */
const parseTimeLimit = unlessUnlimited((value, name) => parseSeconds(value, name) || null);

type Fields<Given, Resolved> = Record<
  keyof Given,
  { [Key in keyof Resolved]-?: readonly [Key, Parser<Resolved[Key]>] }[keyof Resolved]
>;

const LIMITS: Fields<Limits, ResolvedLimits> = {
  cpus: ['cpus', unlessUnlimited(parseCpus)],
  cpuWeight: [
    'cpuWeight',
    unlessUnlimited((value, name) => parseNumber(value, name, { from: 1, to: 10_000, whole: true })),
  ],
  cpuset: ['cpuset', unlessUnlimited((value) => formatCpuList(parseCpuList(`${value}`)))],
  memory: ['memoryBytes', unlessUnlimited(parseMemory)],
  swap: ['swapBytes', unlessUnlimited(parseSwap)],
  pids: [
    'pids',
    unlessUnlimited((value, name) => parseNumber(value, name, { from: 1, to: 2 ** 22, whole: true })),
  ],
  gpus: ['gpus', parseGpuCount],
  io: ['io', unlessUnlimited(parseIoLimits)],
  timeout: ['timeoutSeconds', parseTimeLimit],
  cpuTime: ['cpuTimeSeconds', parseTimeLimit],
  killGrace: ['killGraceSeconds', parseSeconds],
};

const REQUESTS: Fields<Requests, ResolvedRequests> = {
  cpus: ['cpus', (value, name) => parseNumber(value, name, { from: 0.001, to: 100_000 })],
  memory: ['memoryBytes', parseMemory],
};

function resolve<Resolved>(
  given: object,
  fields: Record<string, readonly [keyof Resolved, Parser<unknown>]>,
  kind: 'limit' | 'request',
): Partial<Resolved> {
  checkOptionNames(given, Object.keys(fields), `the ${kind}s`);
  const entries = Object.entries(given).flatMap(([name, value]) => {
    const field = fields[name];
    return field && value !== undefined ? [[field[0], field[1](value, `${name} ${kind}`)]] : [];
  });
  return Object.fromEntries(entries);
}

/** The name that users give a limit. */
export function limitName(key: keyof ResolvedLimits): string {
  return Object.entries(LIMITS).find(([, [resolved]]) => resolved === key)?.[0] ?? key;
}

export function parseAllotment({
  requests = {},
  limits = {},
}: {
  requests?: Requests;
  limits?: Limits;
}): Allotment {
  return {
    requests: resolve<ResolvedRequests>(requests, REQUESTS, 'request'),
    limits: resolve<ResolvedLimits>(limits, LIMITS, 'limit'),
  };
}

/** `change` laid over `base`, checked as a whole. */
export function combineAllotments(base: Allotment, change: Allotment): Allotment {
  const requests = { ...base.requests, ...change.requests };
  const limits = { ...base.limits, ...change.limits };
  for (const key of ['cpus', 'memoryBytes'] as const) {
    if ((requests[key] ?? 0) <= (limits[key] ?? Number.POSITIVE_INFINITY)) continue;
    throw invalidArgument(
      `the ${limitName(key)} limit (${limits[key]}) is below its request (${requests[key]}). Raise the limit or lower the request.`,
    );
  }
  if (change.limits.swapBytes != null && limits.memoryBytes == null) {
    throw invalidArgument('swap limit: it comes on top of a memory limit, so give that too.');
  }
  return { requests, limits };
}
