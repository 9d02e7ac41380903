// What a container sees of the file system: the host's, or a root of its own, with its isolators' mounts.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { posix } from 'node:path';
import { invalidArgument } from '../common/errors.js';
import { commandsToMount, type Mount } from '../launcher/mounts.js';
import type { Command } from '../launcher/protocol.js';

const SANDBOX_IN_ROOTFS = '/mnt/sandbox';
const STANDARD_DEVICES = ['null', 'zero', 'full', 'random', 'urandom', 'tty', 'pts', 'ptmx', 'shm'];
const STANDARD_LINKS = { fd: '/proc/self/fd', stdin: 'fd/0', stdout: 'fd/1', stderr: 'fd/2' };

export interface FileSystemView {
  readonly rootfs?: string;
  readonly sandbox?: string;
  readonly cwd?: string;
  readonly mounts: readonly Mount[];
}

export function resolveRootfs(path: string): string {
  if (!existsSync(path) || !statSync(path).isDirectory())
    throw invalidArgument(`rootfs: "${path}" is not a directory. Give one that holds an unpacked system.`);
  const rootfs = realpathSync(path);
  if (rootfs === '/') throw invalidArgument("rootfs: / is the host's own root. Leave rootfs out.");
  return rootfs;
}

/** /dev stays writable, so that the mounts of isolators can add to it. */
function commandsToFurnish(rootfs: string, sandbox: string | undefined): Command[] {
  const shared = ['/proc', '/sys', ...STANDARD_DEVICES.map((name) => `/dev/${name}`)].filter(existsSync);
  return [
    ['rootfs', rootfs],
    ['mount', 'tmpfs', '/dev', ''],
    ...shared.map(
      (path): Command =>
        // The kernel looks for pts beside ptmx, which a ptmx that is mounted by itself does not have.
        path === '/dev/ptmx' ? ['mount', 'device', path, path] : ['mount', 'bind', path, path],
    ),
    ...Object.entries(STANDARD_LINKS).map(
      ([name, text]): Command => ['mount', 'symlink', `/dev/${name}`, text],
    ),
    ...(sandbox ? commandsToMount({ source: sandbox, target: SANDBOX_IN_ROOTFS }, '/') : []),
  ];
}

/** A container with no root and no mounts of its own stays in the host's mount namespace. */
export function commandsToArrange({ rootfs, sandbox, cwd, mounts }: FileSystemView): Command[] {
  if (!rootfs && mounts.length === 0) {
    const directory = cwd ?? sandbox;
    return directory ? [['cwd', directory]] : [];
  }
  const directory = rootfs
    ? posix.resolve('/', cwd ?? (sandbox ? SANDBOX_IN_ROOTFS : '/'))
    : posix.resolve(cwd ?? sandbox ?? '.');
  return [
    ...(rootfs ? commandsToFurnish(rootfs, sandbox) : []),
    ...mounts.flatMap((mount) => commandsToMount(mount, directory)),
    ['cwd', directory],
  ];
}
