import { posix } from 'node:path';
import { type Cgroups, directoriesOf } from '../cgroup/cgroups.js';
import { currentLayout } from '../cgroup/layout.js';
import { parentOf } from '../containers/ids.js';
import type { Description } from './workload.js';

/** Our containers come from no image, but dashboards look for `image!=""`. */
const IMAGE = 'isometer';

function pathOf(cgroups: Cgroups): string | undefined {
  const [cgroup] = directoriesOf(cgroups);
  const hierarchy = currentLayout().find(({ mount }) => mount === cgroup?.hierarchy);
  return cgroup && hierarchy && posix.resolve(hierarchy.root, posix.relative(hierarchy.mount, cgroup.path));
}

/** One of our containers. Its `id` label is its cgroup's path, if it has one. */
export function describeOwn(containerId: string, cgroups: Cgroups = {}): Description {
  const id = pathOf(cgroups) ?? `container:${containerId}`;
  const names = parentOf(containerId) ? { id, nested: containerId } : { id, name: containerId, image: IMAGE };
  return { kind: 'own', names, containerId, runtime: 'isometer' };
}
