// How the kernel tells that a limit was hit.
import { type StopWatching, systemBinding } from '../../native/system.js';
import type { Cgroup } from '../cgroups.js';
import { LEAF } from '../placement.js';
import { countIn, readControl } from './control-files.js';

/** Some events are counted where the process lives, which may be the leaf. */
async function countHereOrInLeaf(cgroup: Cgroup, file: string, key: string): Promise<number> {
  const texts = await Promise.all([file, `${LEAF}/${file}`].map((path) => readControl(cgroup, path)));
  return Math.max(...texts.map((text) => countIn(text, key)));
}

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

/**
 * Whether this cgroup's own limit ran out, and not one above or beneath it. v1 keeps no such count, and
 * notifies of an ancestor's too, so there it takes a notification or a kill, and a peak at the limit.
 */
export async function ranOutOfMemory(cgroup: Cgroup, notified: boolean): Promise<boolean> {
  if (cgroup.version === 2) return countIn(await localMemoryEvents(cgroup), 'oom') > 0;
  if (!notified && (await countOomKills(cgroup)) === 0) return false;
  const reached = async (prefix: string) => {
    const files = ['max_usage_in_bytes', 'limit_in_bytes'].map((file) => readControl(cgroup, prefix + file));
    const [peak, limit] = await Promise.all(files);
    return Number(peak) >= Number(limit) * 0.95;
  };
  return (await reached('memory.')) || reached('memory.memsw.');
}

export function watchRefusedForks({ path }: Cgroup, changed: () => void): StopWatching {
  return systemBinding().watchEventsFile(`${path}/pids.events`, changed);
}

export function countRefusedForks(cgroup: Cgroup): Promise<number> {
  return countHereOrInLeaf(cgroup, 'pids.events', 'max');
}
