import { invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import { isMacOs } from '../common/platform.js';
import { GpuAccount } from '../gpu/account.js';
import { isInTree, isProcess } from '../gpu/membership.js';
import { takeSnapshot } from '../gpu/snapshot.js';
import type { Usage } from '../metrics/usage.js';
import { requireOwnProc } from '../native/proc.js';
import {
  checkDescendants,
  DEFAULT_PARTS,
  PROCESS_PARTS,
  type ProcessPart,
  ProcessTree,
} from './process-tree.js';

export interface UsageOptions {
  /** `['cpu', 'memory', 'io']` by default. Processes and threads are always counted. */
  metrics?: readonly (ProcessPart | 'gpu')[];
  /** `false` reads the one process alone. */
  descendants?: boolean;
}

const PARTS = [...PROCESS_PARTS, 'gpu'];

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
  const { metrics, descendants } = options;
  checkDescendants(descendants);
  if (metrics !== undefined && !(Array.isArray(metrics) && metrics.every((part) => PARTS.includes(part)))) {
    throw invalidArgument(`metrics: "${metrics}" must be an array with any of: ${PARTS.join(', ')}.`);
  }
  if (isMacOs()) {
    const { usageFromPs } = await import('./ps/usage.js');
    return usageFromPs(pid, metrics ?? DEFAULT_PARTS, descendants !== false);
  }
  const tree = new ProcessTree(pid, { parts: metrics?.filter((part) => part !== 'gpu'), descendants });
  try {
    requireOwnProc();
    const usage = await tree.read();
    return metrics?.includes('gpu') ? await withGpu(usage, pid, descendants !== false) : usage;
  } finally {
    tree.close();
  }
}
