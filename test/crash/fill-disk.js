import { appendFileSync } from 'node:fs';

/** Grows the file at `path` until its file system, which had better be a small one, is full. */
export function fillDisk(path) {
  for (const chunk of [Buffer.alloc(2 ** 18), Buffer.alloc(2 ** 10)]) {
    try {
      for (;;) appendFileSync(path, chunk);
    } catch (error) {
      if (error.code !== 'ENOSPC') throw error;
    }
  }
}
