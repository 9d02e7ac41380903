import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../common/errors.js';

const OUT_OF_DESCRIPTORS = ['EMFILE', 'ENFILE'];
const RETRY_MS = 50;

/** Tries `attempt` again, for up to `patienceMs`, while it fails for want of a descriptor. */
export async function outwaitingScarcity<T>(attempt: () => T | Promise<T>, patienceMs: number): Promise<T> {
  const deadline = performance.now() + patienceMs;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!OUT_OF_DESCRIPTORS.includes(codeOf(error) ?? '') || performance.now() >= deadline) throw error;
      await sleep(RETRY_MS);
    }
  }
}
