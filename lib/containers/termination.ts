import { signalName } from '../common/signals.js';
import type { Limitation } from '../isolators/isolator.js';
import type { ExitReport } from '../launcher/protocol.js';
import { formatSeconds } from '../metrics/format.js';
import type { ResolvedLimits } from '../resources/limits.js';
import type { MergedUsage } from './merge-usage.js';

/** How a container ended. Both `exitCode` and `signal` are null if it never started, or if they were lost. */
export interface Termination {
  readonly id: string;
  readonly exitCode: number | null;
  /** Such as `SIGKILL`. */
  readonly signal: string | null;
  /** The raw wait status. */
  readonly status?: number;
  /** The limit that it hit: `memory`, `pids`, `timeout`, `cpu-time`, or an isolator's own. */
  readonly limitation: string | null;
  /** Says more about a limitation, a failed launch or a lost status. */
  readonly message?: string;
  readonly wallSeconds?: number;
  /** Processes that outlived the first one. They were counted in `usage`, then killed. */
  readonly leftoverProcesses: number;
  /** The final figures. */
  readonly usage: MergedUsage;
}

/** The launcher knows a limit only by name. */
export function describeLimit(resource: string, limits: ResolvedLimits): Limitation {
  const describe = (what: string, seconds: number | null | undefined) =>
    `${what} limit exceeded${seconds ? `: ${formatSeconds(seconds)}` : ''}`;
  if (resource === 'timeout') return { resource, message: describe('Wall time', limits.timeoutSeconds) };
  if (resource === 'cpu-time') return { resource, message: describe('CPU time', limits.cpuTimeSeconds) };
  return { resource, message: describe(resource === 'memory' ? 'Memory' : resource, undefined) };
}

export function toTermination(
  id: string,
  { status, wallNanos, leftovers }: ExitReport,
  usage: MergedUsage,
  limitation: Limitation | undefined,
  note: string | undefined,
): Termination {
  const signal = status === undefined ? 0 : status & 0x7f;
  const message = limitation?.message ?? note;
  return {
    id,
    exitCode: status === undefined || signal ? null : (status >> 8) & 0xff,
    signal: signal ? signalName(signal) : null,
    ...(status !== undefined && { status }),
    limitation: limitation?.resource ?? null,
    ...(message !== undefined && { message }),
    ...(wallNanos !== undefined && { wallSeconds: wallNanos / 1e9 }),
    leftoverProcesses: leftovers,
    usage,
  };
}

/** The limits that one container has hit, each once. */
export class LimitationLog {
  readonly #hit: Limitation[] = [];
  readonly #announce: ((limitation: Limitation) => void) | undefined;

  constructor(announce?: (limitation: Limitation) => void) {
    this.#announce = announce;
  }

  /** The first that ended the container, or else the first that it survived. */
  get decisive(): Limitation | undefined {
    return this.#hit.find(({ survivable }) => !survivable) ?? this.#hit[0];
  }

  record(limitation: Limitation): void {
    if (this.#hit.some(({ resource }) => resource === limitation.resource)) return;
    this.#hit.push(limitation);
    this.#announce?.(limitation);
  }

  /** If the launcher ended it for a limit, that one counts, in an isolator's fuller words where there are any. */
  recordFinal(byIsolators: readonly Limitation[], byLauncher: Limitation | undefined): void {
    for (const limitation of byIsolators) {
      if (!byLauncher || byLauncher.resource === limitation.resource) this.record(limitation);
    }
    if (byLauncher) this.record(byLauncher);
  }
}
