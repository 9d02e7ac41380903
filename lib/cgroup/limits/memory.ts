import { dirname } from 'node:path';
import { codeOf } from '../../common/errors.js';
import { readOrEmpty } from '../../common/kernel-text.js';
import { formatBytes } from '../../metrics/format.js';
import type { Cgroup } from '../cgroups.js';
import { LEAF } from '../membership.js';
import { obstructed } from '../obstacles.js';
import { countIn, readControl, unenforceable, writeControl } from './control-files.js';

/** `Infinity` is no limit. */
export interface MemoryCap {
  readonly memoryBytes: number;
  readonly swapBytes: number;
}

export const V1_UNLIMITED_FROM = 2 ** 62;

const spell = ({ version }: Cgroup, bytes: number) =>
  Number.isFinite(bytes) ? bytes : version === 2 ? 'max' : -1;

export async function readMemoryLimit(cgroup: Cgroup): Promise<number> {
  const bytes = Number(
    await readControl(cgroup, cgroup.version === 2 ? 'memory.max' : 'memory.limit_in_bytes'),
  );
  return bytes < V1_UNLIMITED_FROM ? bytes : Number.POSITIVE_INFINITY;
}

export function setSoftLimit(cgroup: Cgroup, bytes: number | undefined): Promise<void> {
  return writeControl(cgroup, 'memory.soft_limit_in_bytes', bytes ?? -1);
}

/**
 * On v2, a cgroup is protected only as far as its parent is. So this sets `memory.low` on a container, on the
 * container that holds it, if any, and on the cgroup that holds all the containers. `requests` has the bytes that
 * each container asks for, by the path of its cgroup. One that has ended is not among them.
 */
export async function setMemoryLow(cgroup: Cgroup, requests: ReadonlyMap<string, number>): Promise<void> {
  const sumBeneath = new Map<string, number>();
  const needed = (path: string) => Math.max(requests.get(path) ?? 0, sumBeneath.get(path) ?? 0);
  for (const path of [...requests.keys()].sort((one, other) => other.length - one.length))
    sumBeneath.set(dirname(path), (sumBeneath.get(dirname(path)) ?? 0) + needed(path));

  let path = requests.has(cgroup.path) ? cgroup.path : dirname(cgroup.path);
  for (; requests.has(path); path = dirname(path)) {
    await writeControl({ ...cgroup, path }, 'memory.low', needed(path));
    // Once a container has nested ones, its own processes are charged to its leaf, which gets what those leave.
    const leaf = { ...cgroup, path: `${path}/${LEAF}` };
    if ((await readControl(leaf, 'memory.low')) !== undefined)
      await writeControl(leaf, 'memory.low', needed(path) - (sumBeneath.get(path) ?? 0));
  }
  await writeControl({ ...cgroup, path }, 'memory.low', needed(path));
}

function belowUsage(bytes: number, cause?: unknown): Error {
  return unenforceable(
    `memory limit: the container uses more than ${formatBytes(bytes)} and would be killed. Choose a higher limit, or let it free memory first.`,
    cause,
  );
}

/** Swap that cannot be limited matters only where there is some. */
async function canLimitSwap(cgroup: Cgroup, file: string, { swapBytes }: MemoryCap): Promise<boolean> {
  if ((await readControl(cgroup, file)) !== undefined) return true;
  if (!Number.isFinite(swapBytes) || !/\n./.test(readOrEmpty('/proc/swaps'))) return false;
  throw obstructed('memoryBytes', { kind: 'swap-unaccounted' });
}

async function setV2Cap(cgroup: Cgroup, cap: MemoryCap): Promise<void> {
  // v2 takes a limit below usage and kills to meet it. Page cache does not stand in the way, but tmpfs does.
  const [current, stat] = await Promise.all([
    readControl(cgroup, 'memory.current'),
    readControl(cgroup, 'memory.stat'),
  ]);
  const reclaimable = ['active_file', 'inactive_file', 'slab_reclaimable'].map((key) => countIn(stat, key));
  if (reclaimable.reduce((rest, bytes) => rest - bytes, Number(current)) > cap.memoryBytes) {
    throw belowUsage(cap.memoryBytes);
  }
  if (await canLimitSwap(cgroup, 'memory.swap.max', cap)) {
    await writeControl(cgroup, 'memory.swap.max', spell(cgroup, cap.swapBytes));
  }
  await writeControl(cgroup, 'memory.max', spell(cgroup, cap.memoryBytes));
}

async function setV1Cap(cgroup: Cgroup, cap: MemoryCap): Promise<void> {
  const both = 'memory.memsw.limit_in_bytes';
  const writes: [string, number][] = [['memory.limit_in_bytes', cap.memoryBytes]];
  if (await canLimitSwap(cgroup, both, cap)) {
    // The limit on memory plus swap must never be below the one on memory.
    const raising = cap.memoryBytes > Number(await readControl(cgroup, both));
    writes[raising ? 'unshift' : 'push']([both, cap.memoryBytes + cap.swapBytes]);
  }
  for (const [file, bytes] of writes) {
    await writeControl(cgroup, file, spell(cgroup, bytes)).catch((error: Error) => {
      throw codeOf(error.cause) === 'EBUSY' ? belowUsage(bytes, error.cause) : error;
    });
  }
}

/** Refuses a limit that could be met only by killing. */
export function setMemoryCap(cgroup: Cgroup, cap: MemoryCap): Promise<void> {
  return cgroup.version === 2 ? setV2Cap(cgroup, cap) : setV1Cap(cgroup, cap);
}
