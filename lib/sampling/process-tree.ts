import { codeOf, IsometerError, invalidArgument, messageOf } from '../common/errors.js';
import { metricsOf } from '../metrics/table.js';
import type { Usage } from '../metrics/usage.js';
import { Probe } from './probe.js';

const LARGEST_PID = 2 ** 31 - 1;

export const PROCESS_PARTS = ['cpu', 'memory', 'io', 'pss', 'faults', 'scheduler', 'pids'] as const;
export type ProcessPart = (typeof PROCESS_PARTS)[number];
export const DEFAULT_PARTS: readonly ProcessPart[] = ['cpu', 'memory', 'io'];

export interface ProcessTreeOptions {
  /** The root is our subreaper: leave out what it uses itself, and count what it has reaped. */
  rootIsLauncher?: boolean;
  /** `false` reads the root alone. */
  descendants?: boolean;
  /** CPU, memory and I/O by default. Processes and threads are always counted. */
  parts?: readonly ProcessPart[];
}

export function checkPid(pid: number): void {
  if (!Number.isInteger(pid) || pid < 1 || pid > LARGEST_PID) {
    throw invalidArgument(`"${pid}" is not a pid. Give a whole number above 0.`);
  }
}

export function checkDescendants(descendants: unknown): void {
  if (descendants !== undefined && typeof descendants !== 'boolean') {
    throw invalidArgument('descendants must be true or false.');
  }
}

export function noSuchProcess(pid: number, cause?: unknown): IsometerError {
  return new IsometerError('NO_SUCH_PROCESS', `process ${pid} does not exist, or has ended`, { cause });
}

export function processUnreadable(pid: number, cause: unknown): IsometerError {
  const advice =
    codeOf(cause) === 'EMFILE'
      ? 'Close some files, or raise ulimit -n.'
      : 'Check that /proc is mounted and that this user may read the process.';
  return new IsometerError(
    'PROCESS_UNREADABLE',
    `cannot read /proc/${pid} (${messageOf(cause)}). ${advice}`,
    { cause },
  );
}

/** Sums a process and all its descendants, those that have ended included. Holds descriptors until closed. */
export class ProcessTree {
  readonly #pid: number;
  readonly #probe: Probe;

  constructor(
    pid: number,
    { rootIsLauncher = false, descendants = true, parts = DEFAULT_PARTS }: ProcessTreeOptions = {},
  ) {
    checkPid(pid);
    this.#pid = pid;
    const subject = { kind: 'tree', name: '', process: { pid, descendants, rootIsLauncher } } as const;
    this.#probe = new Probe(subject, metricsOf('process', [...parts, 'pids']));
  }

  /** A `background` read does not keep this process alive. */
  async read({ background = false } = {}): Promise<Usage> {
    const reading = await this.#probe.read({ background });
    const reason = Number.isNaN(reading.values[0]) ? reading.absences[0] : undefined;
    if (reason?.kind === 'reaped') throw noSuchProcess(this.#pid);
    if (reason?.kind === 'root-file')
      throw processUnreadable(this.#pid, Object.assign(new Error(reason.code), { code: reason.code }));
    return this.#probe.toUsage(reading);
  }

  close(): void {
    this.#probe.close();
  }
}
