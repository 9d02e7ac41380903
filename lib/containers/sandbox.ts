import { constants } from 'node:fs';
import { chmod, type FileHandle, lchown, lstat, open, readdir, rm } from 'node:fs/promises';
import { makeDirectories } from '../common/directories.js';
import { absentIfMissing, codeOf, IsometerError } from '../common/errors.js';
import type { User } from './user.js';

const APPEND = constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND | constants.O_NOFOLLOW;

/** A nested sandbox is inside its parent's, where the workload could have left a link to anywhere. */
async function refuseLinks(top: string, path: string): Promise<void> {
  let reached = top;
  for (const name of path.slice(top.length + 1).split('/')) {
    reached += `/${name}`;
    if (!(await lstat(reached).catch(absentIfMissing))?.isSymbolicLink()) continue;
    throw new IsometerError(
      'WORK_DIR_FAILED',
      `${reached} is a link, and a sandbox must be a directory. Remove it.`,
    );
  }
}

/** A container's working directory, which holds its output and outlives it. Returns whether it is new. */
export async function makeSandbox(top: string, path: string, user: User | undefined): Promise<boolean> {
  await refuseLinks(top, path);
  const isNew = await makeDirectories(path);
  if (user) await lchown(path, user.uid, user.gid);
  return isNew;
}

async function makeWritable(directory: string): Promise<void> {
  await chmod(directory, 0o700);
  for (const entry of await readdir(directory, { withFileTypes: true })) {
    if (entry.isDirectory()) await makeWritable(`${directory}/${entry.name}`);
  }
}

/** Build tools leave read-only directories, such as Go's module cache. */
export async function removeSandbox(top: string, path: string): Promise<void> {
  await refuseLinks(top, path);
  const remove = () => rm(path, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(async (error) => {
    if (codeOf(error) !== 'EACCES') throw error;
    await makeWritable(path).catch(absentIfMissing);
    await remove();
  });
}

/** Appends, so that a second container of the same id does not erase the first one's output. */
export async function openLog(sandbox: string, name: string, user: User | undefined): Promise<FileHandle> {
  const file = await open(`${sandbox}/${name}`, APPEND, 0o640);
  try {
    if (user) await file.chown(user.uid, user.gid);
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}
