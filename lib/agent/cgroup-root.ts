import { existsSync } from 'node:fs';
import { mkdir, rmdir } from 'node:fs/promises';
import { posix } from 'node:path';
import { currentLayout, directoryOf } from '../cgroup/layout.js';
import { ignore } from '../common/promises.js';

/** Not cpuset, where a new cgroup has no CPUs until it is given some. */
const V1_CONTROLLERS = ['blkio', 'cpu', 'cpuacct', 'devices', 'freezer', 'memory', 'perf_event', 'pids'];

/**
 * Makes a root that exists in no hierarchy, as Mesos does, since cgroups do not survive a reboot. If that fails, the
 * containerizer says what is wrong. Closing removes it again, unless containers are in it.
 */
export async function ensureCgroupRoot(root: string): Promise<{ close(): Promise<void> }> {
  const directories = currentLayout()
    .filter(
      ({ version, controllers }) =>
        version === 2 ||
        (!controllers.includes('cpuset') && controllers.some((name) => V1_CONTROLLERS.includes(name))),
    )
    .flatMap((hierarchy) => directoryOf(hierarchy, posix.resolve('/', root)) ?? []);
  const made: string[] = [];
  if (!directories.some(existsSync)) {
    for (const directory of directories) await mkdir(directory).then(() => made.push(directory), ignore);
  }
  return { close: () => Promise.allSettled(made.map((directory) => rmdir(directory))).then(ignore) };
}
