import { constants } from 'node:fs';
import { type FileHandle, lstat, open } from 'node:fs/promises';
import { invalidArgument } from '../common/errors.js';
import { ignore } from '../common/promises.js';

/** Opens a named pipe for blocking writes, without waiting for a reader that may have gone. */
export async function openFifo(path: string): Promise<FileHandle> {
  if (!(await lstat(path).catch(ignore))?.isFIFO())
    throw invalidArgument(`${path} is not a named pipe that this process can reach.`);
  const reader = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  return open(`/proc/self/fd/${reader.fd}`, constants.O_WRONLY).finally(() => reader.close());
}
