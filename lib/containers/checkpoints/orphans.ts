import type { Cgroups } from '../../cgroup/cgroups.js';
import { childCgroupNames } from '../../cgroup/owned-names.js';
import { directoriesOf } from '../../cgroup/placement.js';
import { ignore } from '../../common/promises.js';
import { Launcher } from '../../launcher/launcher.js';
import { cgroupNameOf, isId } from '../ids.js';
import type { WorkDirectory } from './work-directory.js';

/** The ids that the cgroups in an enclosure stand for. Any other name there is not ours to remove. */
export function idsWithCgroups(enclosure: Cgroups): string[] {
  const names = directoriesOf(enclosure).flatMap(({ path }) => childCgroupNames(path));
  return [...new Set(names)].filter((name) => !name.includes('.') && isId(name));
}

/** Kills and removes a container of which there is no usable record. `parents` are the cgroups above its own. */
export async function removeRemains(work: WorkDirectory, id: string, parents: Cgroups): Promise<void> {
  for (const child of await work.list(id)) await removeRemains(work, child, {});
  const launcher = await Launcher.reconnect(work.runtimeOf(id)).catch(ignore);
  await launcher?.remove();
  const paths = directoriesOf(parents).map(({ path }) => `${path}/${cgroupNameOf(id)}`);
  if (paths.length > 0) await Launcher.once(paths.map((path) => ['adopt', path]));
  await work.removeRuntime(id);
}
