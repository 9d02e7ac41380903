// Measures and deletes a tree that workloads wrote. Each directory is reached through its parent's descriptor, so no
// link is followed, even one that is swapped in meanwhile, and no path grows too long.
import { randomUUID } from 'node:crypto';
import { constants, readFileSync } from 'node:fs';
import { chmod, lstat, open, readdir, rename, rmdir, unlink } from 'node:fs/promises';
import { absentIfMissing, codeOf } from '../../common/errors.js';
import { ignore } from '../../common/promises.js';

/** Opens a directory that cannot be read, too. Node does not name it. */
const O_PATH = 0o10000000;
/** Each level holds a descriptor. */
const DEEPEST = 128;
const FILES_AT_ONCE = 32;

interface Directory {
  readonly path: string;
  /** A bind mount has the device number of its source, so that would not do. */
  readonly mount: string;
}

/** Names need not be UTF-8. */
const childOf = ({ path }: Directory, name: Buffer | string) =>
  Buffer.concat([Buffer.from(`${path}/`), Buffer.from(name)]);

async function within<T>(path: Buffer | string, action: (directory: Directory) => Promise<T>): Promise<T> {
  const handle = await open(path, O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW);
  try {
    const mountId = /^mnt_id:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${handle.fd}`, 'latin1'))?.[1];
    return await action({
      path: `/proc/self/fd/${handle.fd}`,
      mount: mountId ?? `${(await handle.stat()).dev}`,
    });
  } finally {
    await handle.close();
  }
}

/** Calls `visit` for every entry, a few at a time, and returns those for which it gave true. */
async function sift(directory: Directory, signal: AbortSignal, visit: (path: Buffer) => Promise<boolean>) {
  const names = await readdir(directory.path, { encoding: 'buffer' });
  const kept: Buffer[] = [];
  for (let start = 0; start < names.length; start += FILES_AT_ONCE) {
    signal.throwIfAborted();
    const paths = names.slice(start, start + FILES_AT_ONCE).map((name) => childOf(directory, name));
    // All must have settled before the descriptor that their paths go through is closed.
    const results = await Promise.allSettled(paths.map(visit));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    kept.push(...paths.filter((_, index) => (results[index] as PromiseFulfilledResult<boolean>).value));
  }
  return kept;
}

/** The space that the contents of a directory take. What cannot be read, or is on another mount, is left out. */
export function measureTree(path: string, signal: AbortSignal): Promise<number> {
  const linked = new Set<bigint>();
  let bytes = 0;
  const count = async (entry: Buffer) => {
    const stats = await lstat(entry, { bigint: true }).catch(ignore);
    if (!stats || linked.has(stats.ino)) return false;
    if (stats.nlink > 1 && !stats.isDirectory()) linked.add(stats.ino);
    bytes += Number(stats.blocks) * 512;
    return stats.isDirectory();
  };
  const descend = async (directory: Directory, mount: string, depth: number): Promise<void> => {
    if (directory.mount !== mount || depth > DEEPEST) return;
    for (const child of await sift(directory, signal, count))
      await within(child, (inner) => descend(inner, mount, depth + 1)).catch(() => signal.throwIfAborted());
  };
  return within(path, (top) => descend(top, top.mount, 0).then(() => bytes));
}

/** Deletes `name` in the directory `parent`. It deletes all that it can, and then throws the first failure. */
export async function deleteTree(parent: string, name: string, signal: AbortSignal): Promise<void> {
  const failures: unknown[] = [];
  const note = (error: unknown) => void (codeOf(error) === 'ENOENT' || failures.push(error));
  /** Gives true for a directory. */
  const unlinkFile = (path: Buffer) =>
    unlink(path).then(
      () => false,
      async (error) => (await lstat(path).catch(ignore))?.isDirectory() || (note(error) ?? false),
    );

  await within(parent, async (top) => {
    const roots = [childOf(top, name)];
    const remove = async (path: Buffer, depth: number): Promise<void> => {
      const isEmptied = await within(path, async (directory) => {
        if (directory.mount !== top.mount) throw new Error('a file system is mounted in it. Unmount that');
        await chmod(directory.path, 0o700).catch(ignore);
        if (depth > DEEPEST) return false;
        for (const child of await sift(directory, signal, unlinkFile))
          await remove(child, depth + 1).catch(note);
        return true;
      });
      if (isEmptied) return rmdir(path);
      const hoisted = childOf(top, randomUUID());
      await rename(path, hoisted);
      roots.push(hoisted);
    };
    for (const root of roots) if (await unlinkFile(root)) await remove(root, 0).catch(note);
  }).catch(absentIfMissing);
  if (failures.length > 0) throw failures[0];
}
