import { chmod, lstat, mkdir, readdir, rename, rmdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { makeDirectories, syncDirectories } from '../../common/directories.js';
import { absentIfMissing, asIsometerError, codeOf } from '../../common/errors.js';
import { ignore } from '../../common/promises.js';
import { deleteTree } from '../../native/tree.js';
import type { VolumeRecord } from '../machine/records.js';
import { nameOf, type VolumeName } from '../machine/volumes.js';

/** The volumes on disk. A destroyed one is moved to the trash in one step, and deleted there at leisure. */
export class VolumeDirectories {
  readonly top: string;
  readonly #trash: string;

  constructor(workDir: string) {
    this.top = `${workDir}/volumes`;
    this.#trash = `${this.top}/trash`;
  }

  /** As in Mesos, a role's slashes become spaces, which no role has. So role `a/b` is not volume `b` of role `a`. */
  pathOf({ role, id }: VolumeName): string {
    return `${this.top}/roles/${role.replaceAll('/', ' ')}/${id}`;
  }

  async open(): Promise<void> {
    await makeDirectories(this.#trash, 0o700);
    await makeDirectories(`${this.top}/roles`);
    await chmod(`${this.top}/roles`, 0o711);
    await syncDirectories(this.top, dirname(this.top));
  }

  /** Any user can write a volume, so only this directory keeps others out. Tasks with links have to pass it. */
  async setPassable(passable: boolean): Promise<void> {
    await chmod(this.top, passable ? 0o711 : 0o700);
  }

  /** It takes over an empty directory, which a crash can leave, and never one with data. */
  async make({ resource }: VolumeRecord): Promise<void> {
    const path = this.pathOf(nameOf(resource));
    await makeDirectories(dirname(path));
    await chmod(dirname(path), 0o711);
    await rmdir(path).catch((error) => {
      if (codeOf(error) === 'ENOENT') return;
      throw new Error(`${path} is in the way (${codeOf(error)}). Move it, or choose another id`);
    });
    await mkdir(path);
    await chmod(path, 0o777);
    await syncDirectories(path, dirname(path), `${this.top}/roles`);
  }

  async discard({ resource, instance, made }: VolumeRecord): Promise<void> {
    const path = this.pathOf(nameOf(resource));
    // No task has had it, so any data there is someone else's.
    if (!made) return rmdir(path).catch(ignore);
    const stats = await lstat(path).catch(absentIfMissing);
    if (!stats) return;
    // Moving a directory writes its "..".
    if (stats.isDirectory()) await chmod(path, 0o700).catch(ignore);
    await rename(path, `${this.#trash}/${instance}`);
    await syncDirectories(dirname(path), this.#trash);
  }

  async inTrash(): Promise<string[]> {
    return readdir(this.#trash);
  }

  async purge(name: string, signal: AbortSignal): Promise<void> {
    await deleteTree(this.#trash, name, signal).catch((error) => {
      throw asIsometerError(
        error,
        'WORK_DIR_FAILED',
        `some of a destroyed volume's data is left in ${this.#trash}`,
      );
    });
  }
}
