import {
  closeSync,
  constants,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  openSync,
  statSync,
  writeSync,
} from 'node:fs';
import { IsometerError, messageOf } from '../common/errors.js';

/** An empty file, as from mktemp, has nothing to lose. */
export function refuseToOverwrite(path: string, stats = statSync(path, { throwIfNoEntry: false })): void {
  if (stats?.isFile() && stats.size > 0)
    throw new IsometerError(
      'RECORDING_EXISTS',
      `${path} exists. Give another name, or --force to replace it.`,
    );
}

/** A file that grows by whole messages. */
export class StreamFile {
  bytes = 0;
  readonly isRegular: boolean;
  readonly mode: number;
  readonly #path: string;
  readonly #fd: number;

  constructor(path: string, replace: boolean, mode = 0o666) {
    this.#path = path;
    this.#fd = this.#attempt(() =>
      openSync(path, constants.O_WRONLY | constants.O_CREAT | (replace ? constants.O_TRUNC : 0), mode),
    );
    const stats = fstatSync(this.#fd);
    this.isRegular = stats.isFile();
    this.mode = stats.mode & 0o777;
    if (this.isRegular && stats.size > 0) this.close();
    refuseToOverwrite(path, stats);
  }

  /** If it fails, the file is cut back to its last whole message, because other Arrow readers refuse half of one. */
  append(message: Uint8Array): void {
    this.#attempt(() => {
      try {
        for (let written = 0; written < message.length; ) written += writeSync(this.#fd, message, written);
      } catch (error) {
        if (this.isRegular) ftruncateSync(this.#fd, this.bytes);
        throw error;
      }
    });
    this.bytes += message.length;
  }

  sync(): void {
    if (this.isRegular) this.#attempt(() => fdatasyncSync(this.#fd));
  }

  close(): void {
    closeSync(this.#fd);
  }

  #attempt<T>(step: () => T): T {
    try {
      return step();
    } catch (cause) {
      const kept = this.bytes > 0 ? ' What was recorded until then can be read.' : '';
      throw new IsometerError(
        'RECORDING_FAILED',
        `cannot write ${this.#path} (${messageOf(cause)}).${kept}`,
        { cause },
      );
    }
  }
}
