import { machineCpus } from '../common/machine-cpus.js';
import type { Usage } from '../metrics/usage.js';

const SHORTEST_WAIT_MS = 10;
const LONGEST_WAIT_MS = 1000;

/**
 * The launcher enforces this limit too, but one from the first release does not, and with no cgroup it cannot see
 * nested containers. This looks again whenever the budget could next be spent.
 */
export function watchCpuTime(
  limitSeconds: number,
  read: () => Promise<Usage>,
  exceeded: () => void,
): () => void {
  let timer: NodeJS.Timeout | undefined;
  const look = async () => {
    const { cpu } = await read();
    if (!timer) return;
    const leftSeconds = limitSeconds - (cpu ? cpu.userSeconds + cpu.systemSeconds : 0);
    if (leftSeconds <= 0) return exceeded();
    const waitMs = (1000 * leftSeconds) / machineCpus();
    timer = setTimeout(look, Math.min(Math.max(waitMs, SHORTEST_WAIT_MS), LONGEST_WAIT_MS)).unref();
  };
  timer = setTimeout(look, SHORTEST_WAIT_MS).unref();
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}
