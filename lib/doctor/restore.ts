import { findBases } from '../cgroup/bases.js';
import { readWords, returnToOwnCgroup } from '../cgroup/delegation.js';
import { currentLayout } from '../cgroup/layout.js';
import { childCgroupNames } from '../cgroup/owned-names.js';
import { namedRoot, type SiteOptions } from '../cgroup/parent-cgroups.js';
import { ignore } from '../common/promises.js';
import { systemBinding } from '../native/system.js';

/** A run may leave v2 controllers enabled. Returns the function that puts them back as they are now. */
export function rememberControllers(options: SiteOptions): () => Promise<void> {
  const bases = options.cgroup === false ? [] : findBases(currentLayout(), namedRoot(options));
  const path = bases.find(({ hierarchy }) => hierarchy.version === 2)?.path;
  if (!path) return async () => {};
  const control = `${path}/cgroup.subtree_control`;
  const before = readWords(control);
  const children = childCgroupNames(path);
  return async () => {
    await returnToOwnCgroup();
    const added = readWords(control).filter((name) => !before.includes(name));
    // A workload that started meanwhile would lose its limits.
    const inUse = childCgroupNames(path).some(
      (name) => name.startsWith('isometer') || !children.includes(name),
    );
    if (added.length === 0 || inUse) return;
    await systemBinding()
      .writeKernelFile(control, added.map((name) => `-${name}`).join(' '))
      .catch(ignore);
  };
}
