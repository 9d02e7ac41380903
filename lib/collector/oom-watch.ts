import type { Cgroup } from '../cgroup/cgroups.js';
import { watchOom } from '../cgroup/limits/limit-events.js';
import { ignore } from '../common/promises.js';
import { readUsage } from '../sampling/probe.js';
import { OOM_KILLS, TABLE } from './values.js';

/** Each watch holds descriptors. */
const MOST_WATCHES = 512;
/** v1 notifies before it kills, and v2 each time that the limit is reached. So the count is read a few times, this far apart. */
const LOOK_AGAIN_MS = 10;

const KILLS = TABLE.slice(OOM_KILLS, OOM_KILLS + 1);

let watches = 0;

/**
 * Reads the count of OOM kills as soon as the kernel tells of one, because a runtime removes the cgroup moments
 * later. Returns a function that stops the watch. Where it cannot watch, scrapes still read the count.
 */
export function watchOomKills(memory: Cgroup, counted: (kills: number) => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  let looksLeft = 0;
  const look = () => {
    timer = looksLeft-- > 0 ? setTimeout(look, LOOK_AGAIN_MS).unref() : undefined;
    readUsage({ kind: 'cgroup', name: memory.path, cgroups: { memory } }, KILLS).then(
      (usage) => usage.memory?.oomKills !== undefined && counted(usage.memory.oomKills),
      ignore,
    );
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
