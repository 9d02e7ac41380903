// A sandbox is a container's working directory, which holds its output and outlives it.
import { constants } from 'node:fs';
import { chmod, type FileHandle, lchown, lstat, open, rename, rmdir } from 'node:fs/promises';
import { relative } from 'node:path';
import { makeDirectories } from '../common/directories.js';
import { absentIfMissing, IsometerError } from '../common/errors.js';
import { ignore } from '../common/promises.js';
import { deleteTree } from '../native/tree.js';
import type { User } from './user.js';

/** Added to a sandbox's name, this is the folder of the id's earlier sandboxes. No part of an id has a dot. */
export const EARLIER = '.earlier';

/** O_EXCL opens nothing that a workload has put there, such as a link, or a named pipe that would block. */
const NEW_LOG = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL | constants.O_APPEND;
const STICKY = 0o1000;

/** A nested sandbox is inside its parent's, where the workload could have left a link to anywhere. */
async function refuseLinks(top: string, path: string): Promise<void> {
  let reached = top;
  for (const name of relative(top, path).split('/')) {
    reached += `/${name}`;
    if (!(await lstat(reached).catch(absentIfMissing))?.isSymbolicLink()) continue;
    throw new IsometerError(
      'WORK_DIR_FAILED',
      `${reached} is a link, and a sandbox must be a directory. Remove it.`,
    );
  }
}

/** Makes a sandbox, or a directory in one, ahead of its launch. Returns whether it is new. */
export async function makeSandbox(top: string, path: string, user: User | undefined): Promise<boolean> {
  await refuseLinks(top, path);
  const isNew = await makeDirectories(path);
  if (user) await lchown(path, user.uid, user.gid);
  return isNew;
}

/** The sticky bit tells a sandbox in which a container was launched from one that was only made ready. */
async function setMark(path: string, isUsed: boolean): Promise<void> {
  const directory = await open(path, constants.O_DIRECTORY | constants.O_NOFOLLOW);
  try {
    const { mode } = await directory.stat();
    if (!(mode & constants.S_IWOTH)) await directory.chmod(isUsed ? mode | STICKY : mode & ~STICKY);
  } finally {
    await directory.close();
  }
}

/** A workload can clear the mark, and version 0.1.0 set none, so a log counts too. */
async function wasUsed(path: string): Promise<boolean> {
  const stats = await lstat(path).catch(absentIfMissing);
  if (!stats?.isDirectory()) return false;
  // A directory that anyone can write is often sticky for the usual reason, so there the bit is no mark.
  if (stats.mode & STICKY && !(stats.mode & constants.S_IWOTH)) return true;
  return (await Promise.all(['stdout', 'stderr'].map((log) => lstat(`${path}/${log}`).catch(ignore)))).some(
    Boolean,
  );
}

/** The sandbox of one launch. It is fresh, unless it was made ready beforehand. */
export class LaunchSandbox {
  readonly path: string;
  readonly #top: string;
  /** What takes back each change so far, latest first. */
  readonly #undoing: (() => Promise<unknown>)[] = [];

  constructor(top: string, path: string) {
    this.#top = top;
    this.path = path;
  }

  async make(user: User | undefined): Promise<void> {
    if (await wasUsed(this.path)) {
      await makeSandbox(this.#top, this.path + EARLIER, undefined);
      const aside = `${this.path}${EARLIER}/${new Date().toISOString()}`;
      // Moving a directory writes its "..", and a workload may have made it read-only.
      await rename(this.path, aside).catch(() =>
        chmod(this.path, 0o700).then(() => rename(this.path, aside)),
      );
      this.#undoing.unshift(() => rename(aside, this.path).then(() => rmdir(this.path + EARLIER)));
    }
    const isNew = await makeSandbox(this.#top, this.path, user);
    this.#undoing.unshift(() =>
      isNew ? deleteTree(this.#top, relative(this.#top, this.path)) : setMark(this.path, false),
    );
    await setMark(this.path, true).catch(ignore);
  }

  async openLog(name: string, user: User | undefined): Promise<FileHandle> {
    const path = `${this.path}/${name}`;
    const file = await open(path, NEW_LOG, 0o640);
    this.#undoing.unshift(() => deleteTree(this.#top, relative(this.#top, path)));
    try {
      if (user) await file.chown(user.uid, user.gid);
      return file;
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  /** After a launch that failed, so that the next one finds what this one found. It never rejects. */
  async undo(): Promise<void> {
    for (const step of this.#undoing) await step().catch(ignore);
  }
}

/** Removes the earlier sandboxes of the id too. */
export async function removeSandbox(top: string, path: string): Promise<void> {
  await refuseLinks(top, path);
  for (const each of [path + EARLIER, path]) await deleteTree(top, relative(top, each));
}
