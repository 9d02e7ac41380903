// This process's cgroups as /proc shows them. Nothing here asks the library.
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmdirSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';

const BUILT_INTO_V2 = ['unified', 'cpuacct', 'devices', 'freezer', 'perf_event'];

const rowsOf = (file: string) => readFileSync(file, 'utf8').trim().split('\n');
const wordsOf = (file: string) => readFileSync(file, 'utf8').split(/\s+/).filter(Boolean);

/** Our cgroup in the v2 hierarchy, or in the v1 one of `controller`: its directory (`path`) and its `name`. */
export function ownCgroup(version: number, controller = '') {
  const wanted = version === 2 ? '' : controller.replace(/^io$/, 'blkio');
  const [, , name] =
    rowsOf('/proc/self/cgroup')
      .map((row) => row.split(':'))
      .find(([, names]) => names.split(',').includes(wanted)) ?? [];
  const [, , , root, hierarchy] =
    rowsOf('/proc/self/mountinfo')
      .map((row) => row.split(' '))
      .findLast((fields) => {
        const [type, , options] = fields.slice(fields.indexOf('-') + 1);
        return version === 2 ? type === 'cgroup2' : type === 'cgroup' && options.split(',').includes(wanted);
      }) ?? [];
  return name && hierarchy && { path: join(hierarchy, relative(root, name)), name, version, hierarchy };
}

/** Our cgroup in the hierarchy that serves `controller`. Where both do, v2 serves CPU time. */
export function ownCgroupFor(controller: string) {
  const [v1, v2] = [ownCgroup(1, controller), ownCgroup(2)];
  return controller === 'cpuacct' ? (v2 ?? v1) : (v1 ?? v2);
}

/** The v2 directory in which containers' cgroups belong: the named root, or else our own. */
export function v2Parent(): string | undefined {
  const [own, root] = [ownCgroup(2), process.env.ISOMETER_CGROUP_ROOT];
  if (!own || !root) return own?.path;
  return root.startsWith(own.hierarchy) ? resolve(root) : join(own.hierarchy, root);
}

/** What `look` says of a new cgroup beneath `parent`, or false if none can be made. */
export function inNewCgroup(parent: string | undefined, look = (_path: string): unknown => true) {
  if (!parent) return false;
  const path = join(parent, `probe-${randomUUID()}`);
  try {
    mkdirSync(path);
  } catch {
    return false;
  }
  try {
    return look(path);
  } finally {
    rmdirSync(path);
  }
}

/** Whether a cgroup with `controller` can be made beneath this v2 one. */
export function handsDown(parent: string | undefined, controller: string): boolean {
  if (!inNewCgroup(parent)) return false;
  if (BUILT_INTO_V2.includes(controller)) return true;
  // Only the machine's root cgroup, which has no type, may both hold processes and hand controllers down.
  const isFree = !existsSync(`${parent}/cgroup.type`) || wordsOf(`${parent}/cgroup.procs`).length === 0;
  return wordsOf(`${parent}/cgroup.${isFree ? 'controllers' : 'subtree_control'}`).includes(controller);
}
