import { hasOwnProc } from '../../common/process-identity.js';
import type { GpuHost } from '../../gpu/host.js';
import { nvmlBinding } from '../../native/nvml.js';

const FIRST_POLL_MS = 100;
const SHORTEST_WAIT_MS = 200;
const LONGEST_WAIT_MS = 5000;
/** Holds the cost of scanning many processes near 1% of a core. */
const WAIT_PER_POLL = 100;

/**
 * Calls `found` once a process under one of `roots` has the driver open. Starting NVML can take seconds and
 * wakes every GPU, so workloads that use none are spared it. Returns a function that stops the polling.
 */
export function pollForGpuUse(host: GpuHost, roots: () => readonly number[], found: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const poll = async () => {
    if (!host.hasDeviceNodes || !hasOwnProc()) return found();
    const startedAt = performance.now();
    const mayUse = await nvmlBinding()
      .treesMayUseGpu(roots())
      .catch(() => false);
    if (!timer) return;
    if (mayUse) return found();
    const waitMs = (performance.now() - startedAt) * WAIT_PER_POLL;
    timer = setTimeout(poll, Math.min(Math.max(waitMs, SHORTEST_WAIT_MS), LONGEST_WAIT_MS)).unref();
  };
  timer = setTimeout(poll, FIRST_POLL_MS).unref();
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}
