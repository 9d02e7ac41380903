import { invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import { isMacOs, requireLinux } from '../common/platform.js';
import { GpuAccount } from '../gpu/account.js';
import { isInTree, isProcess } from '../gpu/membership.js';
import { takeSnapshot } from '../gpu/snapshot.js';
import { metricsOf } from '../metrics/table.js';
import type { Usage } from '../metrics/usage.js';
import { requireOwnProc } from '../native/proc.js';
import { figureAt, Probe } from './probe.js';
import {
  checkDescendants,
  checkPid,
  noSuchProcess,
  PROCESS_PARTS,
  type ProcessPart,
  processUnreadable,
} from './subject.js';

export interface UsageOptions {
  /** `['cpu', 'memory', 'io']` by default. Processes and threads are always counted. */
  metrics?: readonly (ProcessPart | 'gpu')[];
  /** `false` reads the one process alone. */
  descendants?: boolean;
}

const DEFAULT_PARTS = ['cpu', 'memory', 'io'] as const;
const PARTS = [...PROCESS_PARTS, 'gpu'];

/** @internal Reads a probe of the process `pid`, and rejects if that process is gone or cannot be read at all. */
export async function readTreeUsage(probe: Probe, pid: number): Promise<Usage> {
  const reading = await probe.read();
  const first = figureAt(reading, 0);
  if (typeof first === 'object' && first.kind === 'reaped') throw noSuchProcess(pid);
  if (typeof first === 'object' && first.kind === 'root-file')
    throw processUnreadable(pid, Object.assign(new Error(first.code), { code: first.code }));
  return probe.toUsage(reading);
}

async function withGpu(usage: Usage, pid: number, descendants: boolean): Promise<Usage> {
  const account = new GpuAccount((descendants ? isInTree : isProcess)(pid));
  account.note(await takeSnapshot());
  const { method, unavailable, ...gpu } = account.usageNow();
  return {
    ...usage,
    ...gpu,
    method: { ...usage.method, ...method },
    unavailable: { ...usage.unavailable, ...unavailable },
  };
}

/** What a process and all its descendants have used so far. Rejects with NO_SUCH_PROCESS or PROCESS_UNREADABLE. */
export async function usage(pid: number, options: UsageOptions = {}): Promise<Usage> {
  checkOptionNames(options, ['metrics', 'descendants'], 'the options of usage()');
  const { metrics = DEFAULT_PARTS, descendants = true } = options;
  checkDescendants(descendants);
  if (!(Array.isArray(metrics) && metrics.every((part) => PARTS.includes(part)))) {
    throw invalidArgument(`metrics: "${metrics}" must be an array with any of: ${PARTS.join(', ')}.`);
  }
  if (isMacOs()) {
    const { usageFromPs } = await import('./ps/usage.js');
    return usageFromPs(pid, metrics, descendants);
  }
  checkPid(pid);
  requireLinux();
  requireOwnProc();
  const process = { pid, descendants, rootIsLauncher: false };
  const probe = new Probe(
    { kind: 'tree', name: `${pid}`, process },
    metricsOf('process', [...metrics, 'pids']),
  );
  try {
    const usage = await readTreeUsage(probe, pid);
    return metrics.includes('gpu') ? await withGpu(usage, pid, descendants) : usage;
  } finally {
    probe.close();
  }
}
