import { posix } from 'node:path';
import type { Command } from './protocol.js';

/** Shows a file or directory of the host's at `target`, to this container alone. */
export interface BindMount {
  readonly source: string;
  /** A relative one is beneath the container's working directory. It is made if it is missing. */
  readonly target: string;
  readonly readOnly?: boolean;
}

/** A read-only directory that exists only in the container. Its entries are named by paths within it. */
export interface AssembledDirectory {
  readonly target: string;
  readonly binds: readonly BindMount[];
  /** The text of each symbolic link. */
  readonly links: Readonly<Record<string, string>>;
}

export type Mount = BindMount | AssembledDirectory;

/** `base` is where a relative target starts from. */
export function commandsToMount(mount: Mount, base: string): Command[] {
  const target = posix.resolve(base, mount.target);
  if ('source' in mount)
    return [['mount', mount.readOnly ? 'bind-read-only' : 'bind', target, posix.resolve(mount.source)]];
  return [
    ['mount', 'tmpfs', target, ''],
    ...mount.binds.flatMap((bind) => commandsToMount(bind, target)),
    ...Object.entries(mount.links).map(
      ([name, text]): Command => ['mount', 'symlink', `${target}/${name}`, text],
    ),
    ['mount', 'make-read-only', target, ''],
  ];
}
