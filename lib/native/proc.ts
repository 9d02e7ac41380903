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
