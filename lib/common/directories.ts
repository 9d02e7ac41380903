import { mkdir, open, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { codeOf } from './errors.js';

async function makeOne(path: string, mode: number | undefined): Promise<boolean> {
  try {
    await mkdir(path, mode);
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST' && (await stat(path)).isDirectory()) return false;
    throw error;
  }
}

/** `mkdir -p`. Returns whether it is new. Node's own reports a full or read-only disk as ENOENT. */
export function makeDirectories(path: string, mode?: number): Promise<boolean> {
  return makeOne(path, mode).catch(async (error) => {
    if (codeOf(error) !== 'ENOENT' || dirname(path) === path) throw error;
    await makeDirectories(dirname(path), mode);
    return makeOne(path, mode);
  });
}

/** A name that was made, moved or removed is on disk only once its directory is synced. */
export async function syncDirectories(...paths: string[]): Promise<void> {
  for (const path of paths) {
    const directory = await open(path, 'r');
    await directory.sync().finally(() => directory.close());
  }
}
