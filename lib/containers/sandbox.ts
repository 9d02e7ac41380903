import { constants } from 'node:fs';
import { type FileHandle, lchown, mkdir, open } from 'node:fs/promises';
import type { User } from './user.js';

const APPEND = constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND | constants.O_NOFOLLOW;

/** A container's working directory, which holds its output and outlives it. Returns whether it is new. */
export async function makeSandbox(path: string, user: User | undefined): Promise<boolean> {
  const isNew = (await mkdir(path, { recursive: true })) !== undefined;
  if (user) await lchown(path, user.uid, user.gid);
  return isNew;
}

/** Appends, so that a second container of the same id does not erase the first one's output. */
export async function openLog(sandbox: string, name: string, user: User | undefined): Promise<FileHandle> {
  const file = await open(`${sandbox}/${name}`, APPEND, 0o644);
  try {
    if (user) await file.chown(user.uid, user.gid);
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}
