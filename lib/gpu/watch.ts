import { isReason } from '../metrics/reasons.js';
import type { GpuHost } from './host.js';
import { type GpuSnapshot, takeSnapshot } from './snapshot.js';

const RETRY_MS = 5000;

/** Takes snapshots until it is stopped. It does not keep the process alive. */
export function watchGpus(
  intervalMs: number,
  receive: (snapshot: GpuSnapshot) => void,
  host?: GpuHost,
): () => void {
  let isStopped = false;
  let timer: NodeJS.Timeout | undefined;
  const look = async () => {
    const startedAt = performance.now();
    const snapshot = await takeSnapshot({ background: true, host });
    if (isStopped) return;
    // A slow driver gets a rest, so that we never keep it busy.
    const waitMs = Math.max(intervalMs - (performance.now() - startedAt), intervalMs / 2);
    timer = setTimeout(look, isReason(snapshot) ? RETRY_MS : waitMs).unref();
    receive(snapshot);
  };
  void look();
  return () => {
    isStopped = true;
    clearTimeout(timer);
  };
}
