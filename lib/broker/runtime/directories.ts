import { open } from 'node:fs/promises';

/** A name that was made, moved or removed is on disk only once its directory is synced. */
export async function syncDirectories(...paths: string[]): Promise<void> {
  for (const path of paths) {
    const directory = await open(path, 'r');
    await directory.sync().finally(() => directory.close());
  }
}
