import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Skip } from './skip.js';

/** This process's cgroup in the v1 hierarchy of `controller`, or without one in v2. */
function ownCgroup(controller) {
  const fields = (path, separator) =>
    readFileSync(path, 'utf8')
      .split('\n')
      .map((line) => line.split(separator));
  const mount = fields('/proc/self/mounts', ' ').find(([, , type, options]) =>
    controller ? type === 'cgroup' && options.split(',').includes(controller) : type === 'cgroup2',
  );
  const own = fields('/proc/self/cgroup', ':').find(([, names]) =>
    names?.split(',').includes(controller ?? ''),
  );
  return mount && own && { path: join(mount[1], own[2]), version: controller ? 1 : 2, hierarchy: mount[1] };
}

/**
 * Lends `use` that many empty cgroups beneath our own. Each is `{ name, cgroups }`, as a monitor's container
 * target is, with a v2 cgroup and, if `withMemoryAndIo`, whichever cgroups count those.
 */
export async function withCgroups(count, { withMemoryAndIo = false }, use) {
  const unified = ownCgroup();
  if (!unified) throw new Skip('no cgroup v2 hierarchy is mounted');
  const parents = { unified, cpuacct: unified, perf_event: ownCgroup('perf_event') ?? unified };
  if (withMemoryAndIo)
    Object.assign(parents, { memory: ownCgroup('memory') ?? unified, io: ownCgroup('blkio') ?? unified });
  const top = `isometer-bench-${process.pid}`;
  const made = [];
  const make = (name) => {
    const entries = Object.entries(parents).map(([use, parent]) => [
      use,
      { ...parent, path: join(parent.path, name) },
    ]);
    for (const [, { path }] of entries) {
      if (existsSync(path)) continue;
      mkdirSync(path);
      made.push(path);
    }
    return { name, cgroups: Object.fromEntries(entries) };
  };
  try {
    let all;
    try {
      const { cgroups } = make(top);
      if (cgroups.memory?.version === 2)
        writeFileSync(join(cgroups.unified.path, 'cgroup.subtree_control'), '+memory +io');
      all = Array.from({ length: count }, (_, index) => make(`${top}/${index}`));
    } catch (error) {
      throw new Skip(`cannot make cgroups here: ${error.message}`);
    }
    return await use(all);
  } finally {
    for (const path of made.reverse()) rmdirSync(path);
  }
}
