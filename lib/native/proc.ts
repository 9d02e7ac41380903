import { IsometerError } from '../common/errors.js';
import { hasOwnProc } from '../common/process-identity.js';
import { describeReason } from '../metrics/reasons.js';
import { loadAddon } from './addon.js';
import type { Reading } from './reading.js';

export type ProcessTreeHandle = { readonly brand: 'ProcessTreeHandle' };

interface ProcBinding {
  openProcessTree(
    pid: number,
    metrics: readonly string[],
    rootIsLauncher: boolean,
    descendants: boolean,
  ): ProcessTreeHandle;
  /** One call at a time for each tree. It does not keep the process alive. ESRCH means the root has gone. */
  readProcessTree(tree: ProcessTreeHandle): Promise<Reading>;
  closeProcessTree(tree: ProcessTreeHandle): void;
}

export const procBinding = () => loadAddon<ProcBinding>();

/** Refuses to go on where /proc/PID would be some other process, or none. */
export function requireOwnProc(): void {
  if (!hasOwnProc()) throw new IsometerError('PROCESS_UNREADABLE', describeReason({ kind: 'foreign-proc' }));
}
