// The files that triggers save beside a recording, and the bounds on them.
import { lstat, readdir, rm, statfs } from 'node:fs/promises';
import { join, parse } from 'node:path';
import { ignore } from '../../common/promises.js';
import { formatBytes } from '../../metrics/format.js';
import { OutputFile } from '../../native/output-file.js';
import type { KeptFile } from '../writer.js';

export interface SavedBounds {
  readonly maxFiles: number;
  /** Of all the files together. */
  readonly maxBytes: number;
}

const PIECE_BYTES = 2 ** 18;
/** The recording and its successor can still grow by this many times what is being saved. */
const RESERVED_COPIES = 2;

/** In UTC, so that the names sort by time when the clocks go back. */
const STAMP = /^\d{8}T\d{6}\.\d{3}Z$/;
const stampOf = (time: Date) => time.toISOString().replace(/[-:]/g, '');

/** For `flight.arrows` they are named as in `flight.trigger-20260301T140509.250Z.arrows`. */
export class SavedFiles {
  /** It grows for as long as a save is getting on. */
  copiedBytes = 0;
  readonly #bounds: SavedBounds;

  constructor(bounds: SavedBounds) {
    this.#bounds = bounds;
  }

  /** Deletes the oldest files to make room. The new one appears whole or not at all. One save runs at a time. */
  async save(snapshot: KeptFile, firedAt: Date): Promise<{ path: string; deleted: string[] }> {
    const { dir, name, ext } = parse(snapshot.path);
    const prefix = `${name}.trigger-`;
    const isSaved = (file: string) =>
      file.startsWith(prefix) &&
      file.endsWith(ext) &&
      STAMP.test(file.slice(prefix.length, file.length - ext.length));
    const earlier = (await readdir(dir))
      .filter(isSaved)
      .sort()
      .map((file) => join(dir, file));
    const deleted = await this.#makeRoom(dir, earlier, snapshot.bytes + snapshot.ending.length);
    const path = join(dir, `${prefix}${stampOf(firedAt)}${ext}`);
    await this.#copy(snapshot, path);
    return { path, deleted };
  }

  /** Nothing is deleted for a file that would not fit anyway. */
  async #makeRoom(directory: string, oldestFirst: readonly string[], bytes: number): Promise<string[]> {
    const { maxFiles, maxBytes } = this.#bounds;
    if (bytes > maxBytes)
      throw new Error(
        `it takes ${formatBytes(bytes)}. Give a larger --trigger-max-disk, or a shorter --keep`,
      );
    const total = { files: 1, bytes };
    const surplus = { paths: [] as string[], bytes: 0 };
    for (const path of [...oldestFirst].reverse()) {
      const stats = await lstat(path).catch(ignore);
      if (!stats?.isFile()) continue;
      total.files++;
      total.bytes += stats.size;
      if (total.files <= maxFiles && total.bytes <= maxBytes) continue;
      surplus.paths.unshift(path);
      surplus.bytes += stats.size;
    }
    const { bavail, bsize, blocks } = await statfs(directory);
    // A file system that does not know its size says 0.
    if (blocks > 0 && bavail * bsize + surplus.bytes < (1 + RESERVED_COPIES) * bytes)
      throw new Error(
        `it takes ${formatBytes(bytes)}, and the disk's last ${formatBytes(bavail * bsize)} are left for the recording`,
      );
    for (const path of surplus.paths) await rm(path, { force: true });
    return surplus.paths;
  }

  async #copy({ source, path, mode, bytes, ending }: KeptFile, to: string): Promise<void> {
    const copy = new OutputFile(`${path}.trigger.partial`, { existing: 'unlink', mode, isTemporary: true });
    try {
      const piece = Buffer.alloc(Math.min(PIECE_BYTES, bytes));
      for (let at = 0; at < bytes; ) {
        const { bytesRead } = await source.read(piece, 0, Math.min(piece.length, bytes - at), at);
        if (bytesRead === 0) throw new Error(`another program has cut or replaced ${path}`);
        copy.append(piece.subarray(0, bytesRead));
        await copy.flushed();
        at += bytesRead;
        this.copiedBytes += bytesRead;
      }
      copy.append(ending);
      copy.sync();
      copy.rename(to);
    } finally {
      copy.close();
      await copy.flushed();
    }
  }
}
