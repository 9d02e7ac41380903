// Which limit on processes refused a fork. From Linux 6.11, cgroup v2 counts a refusal where the limit is.
// Earlier kernels, and v1, count it where the process that forked is, whichever limit it was.
import { type StopWatching, systemBinding } from '../../native/system.js';
import { type Cgroup, lineageOf } from '../cgroups.js';
import { LEAF } from '../membership.js';
import { countIn, readControl } from './control-files.js';

/** Only kernels that count a refusal where the limit is have this file. */
const LOCAL_EVENTS = 'pids.events.local';

/** `max` is unknown for a limit on a cgroup that is not visible from here. */
export type PidsLimit = { readonly whose: 'own' } | { readonly whose: 'enclosing'; readonly max?: number };

export function watchRefusedForks({ path }: Cgroup, changed: () => void): StopWatching {
  return systemBinding().watchEventsFile(`${path}/pids.events`, changed);
}

/** NaN where there is no limit, or no such file. */
const readNumber = async (cgroup: Cgroup, file: string) => Number(await readControl(cgroup, file));

/** Of the limits that their peaks do not rule out, it is the one that leaves this cgroup the least room. */
async function tightestLimit(cgroup: Cgroup): Promise<PidsLimit> {
  const levels = await Promise.all(
    lineageOf(cgroup).map(async (level) => ({
      level,
      max: await readNumber(level, 'pids.max'),
      peak: await readNumber(level, 'pids.peak'),
      current: await readNumber(level, 'pids.current'),
    })),
  );
  const [tightest] = levels
    .filter(({ max, peak }) => !Number.isNaN(max) && !(peak < max))
    .sort((a, b) => a.max - a.current - (b.max - b.current));
  return tightest?.level === cgroup ? { whose: 'own' } : { whose: 'enclosing', max: tightest?.max };
}

/** The limit that has refused a fork in this cgroup, if the kernel tells of one. One beneath it does not count. */
export async function findLimitHit(cgroup: Cgroup): Promise<PidsLimit | undefined> {
  const local = await readControl(cgroup, LOCAL_EVENTS);
  const file = local === undefined ? 'pids.events' : LOCAL_EVENTS;
  const [here, inLeaf] = await Promise.all([
    local ?? readControl(cgroup, file),
    readControl(cgroup, `${LEAF}/${file}`),
  ]);
  if (countIn(here, 'max') + countIn(inLeaf, 'max') === 0) return undefined;
  // The mount option pids_localevents brings the earlier way of counting back.
  const reached = (await readNumber(cgroup, 'pids.peak')) >= (await readNumber(cgroup, 'pids.max'));
  return local !== undefined && reached ? { whose: 'own' } : tightestLimit(cgroup);
}

/** The limits above a cgroup, by directory, with the forks that each has refused. Empty on earlier kernels. */
export async function countRefusalsAbove(
  cgroup: Cgroup,
): Promise<Map<string, { max: number; refusals: number }>> {
  const found = new Map<string, { max: number; refusals: number }>();
  for (const level of cgroup.version === 2 ? lineageOf(cgroup).slice(1) : []) {
    const events = await readControl(level, LOCAL_EVENTS);
    if (events === undefined) break;
    found.set(level.path, { max: await readNumber(level, 'pids.max'), refusals: countIn(events, 'max') });
  }
  return found;
}
