import { cpus } from 'node:os';

let count: number | undefined;

/**
 * The most CPUs that any workload can use at once, whatever this process is confined to. Infinity in a container
 * that hides the list.
 */
export function machineCpus(): number {
  count ??= cpus().length || Number.POSITIVE_INFINITY;
  return count;
}
