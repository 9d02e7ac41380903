import { codeOf, IsometerError, invalidArgument, messageOf } from '../common/errors.js';
import { hasOwnProc } from '../common/process-identity.js';
import { type Metric, metricsOf } from '../metrics/table.js';
import type { Usage } from '../metrics/usage.js';
import { type ProcessTreeHandle, procBinding } from '../native/proc.js';
import type { Reading } from '../native/reading.js';
import { SerialSource } from './serial-source.js';
import { type Provenance, toUsage } from './to-usage.js';

const DEADLINE_MS = 10_000;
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
  readonly #metrics: readonly Metric[];
  readonly #provenance: Provenance;
  readonly #source: SerialSource<Reading>;
  readonly #hasOwnProc = hasOwnProc();
  #handle: ProcessTreeHandle | undefined;

  constructor(
    pid: number,
    { rootIsLauncher = false, descendants = true, parts = DEFAULT_PARTS }: ProcessTreeOptions = {},
  ) {
    checkPid(pid);
    this.#pid = pid;
    this.#provenance = { method: () => (descendants ? 'process-tree' : 'process') };
    this.#metrics = metricsOf('process', [...parts, 'pids']);
    const names = this.#metrics.map(({ name }) => name);
    this.#handle = procBinding().openProcessTree(pid, names, rootIsLauncher, descendants);
    this.#source = new SerialSource(
      () => this.#readNative(),
      DEADLINE_MS,
      `reading the tree of process ${pid}`,
    );
  }

  /** A `background` read does not keep this process alive. */
  async read({ background = false } = {}): Promise<Usage> {
    return toUsage(this.#metrics, await this.#source.read({ background }), this.#provenance);
  }

  close(): void {
    if (this.#handle) procBinding().closeProcessTree(this.#handle);
    this.#handle = undefined;
  }

  async #readNative(): Promise<Reading> {
    if (!this.#handle) throw new IsometerError('CLOSED', `the tree of process ${this.#pid} was closed`);
    if (!this.#hasOwnProc) return { values: this.#metrics.map(() => ({ kind: 'foreign-proc' })) };
    try {
      return await procBinding().readProcessTree(this.#handle);
    } catch (cause) {
      throw codeOf(cause) === 'ESRCH' ? noSuchProcess(this.#pid, cause) : processUnreadable(this.#pid, cause);
    }
  }
}
