// How the kernel tells that a memory limit was hit.
import { type StopWatching, systemBinding } from '../../native/system.js';
import type { Cgroup } from '../cgroups.js';
import { LEAF } from '../membership.js';
import { childCgroupNames } from '../owned-names.js';
import { countIn, readControl } from './control-files.js';
import { V1_UNLIMITED_FROM } from './memory.js';

/** Before Linux 5.2 there is no local file, and the plain one is local. */
async function localMemoryEvents(cgroup: Cgroup): Promise<string | undefined> {
  return (await readControl(cgroup, 'memory.events.local')) ?? readControl(cgroup, 'memory.events');
}

export function watchOom(cgroup: Cgroup, changed: () => void): StopWatching {
  const system = systemBinding();
  return cgroup.version === 2
    ? system.watchEventsFile(`${cgroup.path}/memory.events`, changed)
    : system.watchV1Oom(cgroup.path, changed);
}

/** Processes of this very cgroup that the OOM killer took, whichever limit ran out. */
export async function countOomKills(cgroup: Cgroup): Promise<number> {
  if (cgroup.version === 1) return countIn(await readControl(cgroup, 'memory.oom_control'), 'oom_kill');
  const inLeaf = countIn(await readControl(cgroup, `${LEAF}/memory.events.local`), 'oom_kill');
  return inLeaf + countIn(await localMemoryEvents(cgroup), 'oom_kill');
}

async function hasV1KillsWithin(cgroup: Cgroup): Promise<boolean> {
  if ((await countOomKills(cgroup)) > 0) return true;
  const children = childCgroupNames(cgroup.path).map((name) => ({
    ...cgroup,
    path: `${cgroup.path}/${name}`,
  }));
  return (await Promise.all(children.map(hasV1KillsWithin))).includes(true);
}

async function isNearV1Limit(
  cgroup: Cgroup,
  figure: 'usage_in_bytes' | 'max_usage_in_bytes',
): Promise<boolean> {
  const isNear = async (prefix: string) => {
    const [bytes, limit] = await Promise.all(
      [figure, 'limit_in_bytes'].map((file) => readControl(cgroup, prefix + file)),
    );
    return Number(bytes) >= Number(limit) * 0.95;
  };
  return (await isNear('memory.')) || isNear('memory.memsw.');
}

/**
 * Whether this cgroup's own limit ran out, and not one above or beneath it. v1 keeps no such count, and
 * notifies of an ancestor's too, so there it takes a notification or a kill, and a peak at the limit.
 */
export async function ranOutOfMemory(cgroup: Cgroup, notified: boolean): Promise<boolean> {
  if (cgroup.version === 2) return countIn(await localMemoryEvents(cgroup), 'oom') > 0;
  if (!notified && (await countOomKills(cgroup)) === 0) return false;
  if (!(await isNearV1Limit(cgroup, 'max_usage_in_bytes'))) return false;
  const limitAbove = countIn(await readControl(cgroup, '../memory.stat'), 'hierarchical_memory_limit');
  if (limitAbove >= V1_UNLIMITED_FROM) return true;
  // Page cache alone can make such a peak. A cgroup that ran out is full until a kill, which is counted first.
  return (await isNearV1Limit(cgroup, 'usage_in_bytes')) || hasV1KillsWithin(cgroup);
}
