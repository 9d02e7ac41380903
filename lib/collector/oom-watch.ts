import type { Cgroup } from '../cgroup/cgroups.js';
import { watchOom } from '../cgroup/limits/limit-events.js';
import { ignore } from '../common/promises.js';
import { cgroupBinding } from '../native/cgroup.js';

/** Each holds descriptors. */
const MOST_WATCHES = 512;
/** v1 tells before it kills, and v2 tells of every brush with the limit: look again, and no more often than this. */
const LOOK_AGAIN_MS = 10;

let watches = 0;

/**
 * Reads the count of OOM kills as soon as the kernel tells of one, because a runtime removes the cgroup moments
 * later. Returns what stops it. Where it cannot watch, scrapes still read the count.
 */
export function watchOomKills(memory: Cgroup, counted: (kills: number) => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  let looksLeft = 0;
  const look = () => {
    timer = looksLeft-- > 0 ? setTimeout(look, LOOK_AGAIN_MS).unref() : undefined;
    cgroupBinding()
      .readCgroups({ memory }, ['memory.oomKills'])
      .then(({ values: [kills] }) => typeof kills === 'number' && counted(kills), ignore);
  };
  if (watches >= MOST_WATCHES) return ignore;
  try {
    const stop = watchOom(memory, () => {
      looksLeft = 3;
      if (!timer) look();
    });
    watches++;
    return () => {
      watches--;
      clearTimeout(timer);
      stop();
    };
  } catch {
    return ignore;
  }
}
