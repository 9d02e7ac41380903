import { posix } from 'node:path';
import { readOrEmpty } from '../common/kernel-text.js';
import type { Cgroup } from './cgroups.js';

/** One mounted cgroup hierarchy. */
export interface Hierarchy {
  readonly version: 1 | 2;
  readonly mount: string;
  /** The cgroup that the mount point shows, which is not `/` inside some containers. */
  readonly root: string;
  /** v1 only, by the kernel's names. */
  readonly controllers: readonly string[];
  /** The directory of this process's cgroup. */
  readonly own: string;
}

// Only a space parts fields and only a newline ends a line: a path may hold any other blank.
const CGROUP_MOUNT = /^(?:[^ ]+ ){3}([^ ]+) ([^ ]+) .*? - (cgroup2?) [^ ]* ([^ ]+)$/s;
const MEMBERSHIP = /^\d+:([^:]*):(.*)$/s;

const matchLines = (text: string, pattern: RegExp) =>
  text
    .split('\n')
    .map((line) => pattern.exec(line))
    .filter((match) => match !== null);

const unescapeMountPath = (path: string) =>
  path.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));

export const isWithin = (path: string, directory: string): boolean =>
  directory === '/' || path === directory || path.startsWith(`${directory}/`);

/** The directory of a cgroup path such as `/user.slice`, if the mount shows it. */
export function directoryOf(
  { mount, root }: Pick<Hierarchy, 'mount' | 'root'>,
  path: string,
): string | undefined {
  if (!isWithin(path, root) || path.split('/').includes('..')) return undefined;
  return posix.resolve(mount, posix.relative(root, path));
}

export const cgroupAt = ({ version, mount }: Hierarchy, path: string): Cgroup => ({
  path,
  version,
  hierarchy: mount,
});

/** The hierarchies in which our own cgroup is visible, from /proc/self/mountinfo and /proc/self/cgroup. */
export function parseLayout(mountinfo: string, membership: string): Hierarchy[] {
  // A later mount on the same point hides an earlier one.
  const mounts = new Map<string, { type: string; root: string; options: string[] }>();
  for (const [, root = '', mount = '', type = '', options = ''] of matchLines(mountinfo, CGROUP_MOUNT)) {
    mounts.set(unescapeMountPath(mount), {
      type,
      root: unescapeMountPath(root),
      options: options.split(','),
    });
  }
  return matchLines(membership, MEMBERSHIP).flatMap(([, names = '', path = '']): Hierarchy[] => {
    const controllers = names ? names.split(',') : [];
    const version = names ? 1 : 2;
    for (const [mount, { type, root, options }] of mounts) {
      if (type !== (names ? 'cgroup' : 'cgroup2') || !controllers.every((name) => options.includes(name)))
        continue;
      const own = directoryOf({ mount, root }, path);
      if (own) return [{ version, mount, root, controllers, own }];
    }
    return [];
  });
}

let cached: { membership: string; layout: readonly Hierarchy[] } | undefined;

/** The same array is returned until this process is moved to another cgroup. */
export function currentLayout(): readonly Hierarchy[] {
  const membership = readOrEmpty('/proc/self/cgroup');
  if (cached?.membership !== membership) {
    cached = { membership, layout: parseLayout(readOrEmpty('/proc/self/mountinfo'), membership) };
  }
  return cached.layout;
}
