import { hasOwnProc } from '../../common/process-identity.js';
import type { GpuHost } from '../../gpu/host.js';
import { nvmlBinding } from '../../native/nvml.js';

const FIRST_LOOK_MS = 100;
const SHORTEST_WAIT_MS = 200;
const LONGEST_WAIT_MS = 5000;
/** Holds the cost of looking through many processes near 1% of a core. */
const WAIT_PER_LOOK = 100;

/**
 * Calls `found` once a process under one of `roots` has the driver open. Starting NVML can take seconds and
 * wakes every GPU, so workloads that use none are spared it. Returns a function that stops the looking.
 */
export function lookForGpuUse(host: GpuHost, roots: () => readonly number[], found: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const look = async () => {
    if (!host.hasDeviceNodes || !hasOwnProc()) return found();
    const startedAt = performance.now();
    const mayUse = await nvmlBinding()
      .treesMayUseGpu(roots())
      .catch(() => false);
    if (!timer) return;
    if (mayUse) return found();
    const waitMs = (performance.now() - startedAt) * WAIT_PER_LOOK;
    timer = setTimeout(look, Math.min(Math.max(waitMs, SHORTEST_WAIT_MS), LONGEST_WAIT_MS)).unref();
  };
  timer = setTimeout(look, FIRST_LOOK_MS).unref();
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}
