import { constants } from 'node:fs';
import { chmod, type FileHandle, mkdir, open, readdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { absentIfMissing, codeOf, IsometerError, messageOf } from '../../common/errors.js';
import { systemBinding } from '../../native/system.js';
import { type GpuHolder, parseHolder } from './holder.js';

/** Releases share these files, so a reader ignores it: a later format may only add fields. */
const FORMAT_VERSION = 1;
const READ_AND_WRITE = constants.O_RDWR | constants.O_NOFOLLOW | constants.O_NONBLOCK;
/** Room for the longest path. */
const RECORD_BYTES = 4608;
const TURN_PATIENCE_MS = 5000;
/** What another user has just made is closed to us until its chmod. */
const CHMOD_WAIT_MS = 100;

const ignoreIfExists = (error: unknown): undefined => {
  if (codeOf(error) !== 'EEXIST') throw error;
};

/** A file for each GPU, which every user of the machine can lock, and which names the GPU's last holder. */
export class LockDirectory {
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  pathOf(uuid: string): string {
    return `${this.#path}/${encodeURIComponent(uuid)}.lock`;
  }

  async uuids(): Promise<string[]> {
    const names = (await readdir(this.#path).catch(absentIfMissing)) ?? [];
    return names.flatMap((name) => /^(GPU-[\w-]+)\.lock$/.exec(name)?.[1] ?? []);
  }

  /**
   * One at a time on the machine, so that two who each want every GPU do not get half each and both fail. It is
   * the locks on the GPUs that keep them exclusive, so a process that was stopped in its turn is not waited for.
   */
  async inTurn<T>(task: () => Promise<T>): Promise<T> {
    const directory = await this.#patiently(async () => {
      await mkdir(this.#path).then(() => chmod(this.#path, 0o1777), ignoreIfExists);
      // Any user could have put a link here, to have root make its files somewhere else.
      return open(this.#path, constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW);
    });
    try {
      const deadline = performance.now() + TURN_PATIENCE_MS;
      while (!systemBinding().tryLock(directory.fd) && performance.now() < deadline) await sleep(5);
      return await task();
    } finally {
      await directory.close();
    }
  }

  /** Makes the file if it is missing. */
  read(uuid: string): Promise<GpuHolder | undefined> {
    return this.#withFile(uuid, async (file) => {
      const { buffer, bytesRead } = await file.read(Buffer.alloc(RECORD_BYTES));
      return parseHolder(buffer.toString('utf8', 0, bytesRead));
    });
  }

  write(uuid: string, holder: GpuHolder | undefined): Promise<void> {
    return this.#withFile(uuid, async (file) => {
      // One write of one length, so that the file is never empty between two records.
      const record = Buffer.alloc(RECORD_BYTES, ' ');
      record.write(JSON.stringify({ version: FORMAT_VERSION, ...holder }));
      await file.write(record, 0, RECORD_BYTES, 0);
    });
  }

  #withFile<T>(uuid: string, use: (file: FileHandle) => Promise<T>): Promise<T> {
    const path = this.pathOf(uuid);
    return this.#patiently(async () => {
      // In a sticky directory, a plain O_CREAT is refused on a file of another user's, even to root.
      const made = await open(path, READ_AND_WRITE | constants.O_CREAT | constants.O_EXCL).catch(
        ignoreIfExists,
      );
      const file = made ?? (await open(path, READ_AND_WRITE));
      try {
        await made?.chmod(0o666);
        const status = await file.stat();
        if (!status.isFile() || status.nlink > 1) throw new Error(`${path} is not a lock file`);
        return await use(file);
      } finally {
        await file.close();
      }
    });
  }

  async #patiently<T>(attempt: () => Promise<T>): Promise<T> {
    try {
      return await attempt().catch((error) =>
        codeOf(error) === 'EACCES' ? sleep(CHMOD_WAIT_MS).then(attempt) : Promise.reject(error),
      );
    } catch (cause) {
      throw new IsometerError(
        'GPU_UNAVAILABLE',
        `cannot claim GPUs in ${this.#path} (${messageOf(cause)}). Make that directory with mode 1777, or give all who share the GPUs another in ISOMETER_GPU_LOCK_DIR.`,
        { cause },
      );
    }
  }
}
