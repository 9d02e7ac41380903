import { setTimeout as sleep } from 'node:timers/promises';
import { isShortage } from '../common/errors.js';

const RETRY_MS = 50;

/** Tries `attempt` again, for up to `patienceMs`, while it fails for want of descriptors or memory. */
export async function outwaitingScarcity<T>(attempt: () => T | Promise<T>, patienceMs: number): Promise<T> {
  const deadline = performance.now() + patienceMs;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isShortage(error) || performance.now() >= deadline) throw error;
      await sleep(RETRY_MS);
    }
  }
}
