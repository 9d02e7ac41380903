import { invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import type { Usage } from '../metrics/usage.js';
import { PROCESS_PARTS, type ProcessPart, ProcessTree } from './process-tree.js';

export interface UsageOptions {
  /** `['cpu', 'memory', 'io']` by default. Processes and threads are always counted. */
  metrics?: readonly ProcessPart[];
  /** `false` reads the one process alone. */
  descendants?: boolean;
}

/** What a process and all its descendants have used so far. Rejects with NO_SUCH_PROCESS or PROCESS_UNREADABLE. */
export async function usage(pid: number, options: UsageOptions = {}): Promise<Usage> {
  checkOptionNames(options, ['metrics', 'descendants'], 'the options of usage()');
  const { metrics, descendants } = options;
  if (
    metrics !== undefined &&
    !(Array.isArray(metrics) && metrics.every((part) => PROCESS_PARTS.includes(part)))
  ) {
    throw invalidArgument(`metrics: "${metrics}" must be an array with any of: ${PROCESS_PARTS.join(', ')}.`);
  }
  const tree = new ProcessTree(pid, { parts: metrics, descendants });
  try {
    return await tree.read();
  } finally {
    tree.close();
  }
}
