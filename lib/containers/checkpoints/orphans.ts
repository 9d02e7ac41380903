import { type Cgroups, directoriesOf } from '../../cgroup/cgroups.js';
import { childCgroupNames } from '../../cgroup/owned-names.js';
import { ignore } from '../../common/promises.js';
import { Launcher } from '../../launcher/launcher.js';
import { cgroupNameOf, idOfCgroup } from '../ids.js';
import { findLaunchers, killLauncher, reconnect } from './launchers.js';
import type { WorkDirectory } from './work-directory.js';

/** The ids of the cgroups beneath a containerizer's, or beneath those of `parent`. Any other name there is not ours to remove. */
export function idsWithCgroups(above: Cgroups, parent?: string): string[] {
  const names = directoriesOf(above).flatMap(({ path }) => childCgroupNames(path));
  return [...new Set(names)].flatMap((name) => idOfCgroup(name, parent) ?? []);
}

/** Kills and removes a container of which there is no usable record. `parents` are the cgroups above its own. */
export async function removeRemains(work: WorkDirectory, id: string, parents: Cgroups): Promise<void> {
  for (const child of await work.list(id)) await removeRemains(work, child, {});
  // Nothing is wanted of the launcher but its end, so it gets little time.
  const launcher = await reconnect(work.runtimeOf(id), { patienceMs: 1000 }).catch(ignore);
  if (launcher !== 'silent') await launcher?.remove();
  else for (const found of await findLaunchers(work)) if (found.id === id) await killLauncher(found);
  const paths = directoriesOf(parents).map(({ path }) => `${path}/${cgroupNameOf(id)}`);
  if (paths.length > 0) await Launcher.once(paths.map((path) => ['adopt', path]));
  await work.removeRuntime(id);
}
