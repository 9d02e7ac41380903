import { realpathSync, renameSync, rmSync } from 'node:fs';
import { asIsometerError, invalidArgument } from '../common/errors.js';
import { ArrowEncoder, END_OF_STREAM } from './arrow.js';
import type { Entry, Header, Note } from './entries.js';
import { refuseToOverwrite, StreamFile } from './stream-file.js';

export interface WriterOptions {
  /** Overwrite a file that exists. */
  readonly replace?: boolean;
  /** Hold at least this much of the recent past, and about twice as much at most. */
  readonly keepSeconds?: number;
}

/** Before any work that would be wasted. */
export function checkRecordingPath(path: string, replace: boolean): void {
  if (path === '-' || path === '' || path.endsWith('/'))
    throw invalidArgument(`"${path}" cannot hold a recording. Give the name of a file.`);
  if (!replace) refuseToOverwrite(path);
}

const successorOf = (path: string) => `${path}.next`;

/** Now, while someone is watching, and not when the first one falls due. */
function checkSuccessor(path: string, replace: boolean): void {
  if (replace) rmSync(successorOf(path), { force: true });
  new StreamFile(successorOf(path), false).close();
  rmSync(successorOf(path));
}

/**
 * Writes a recording. To forget the past it also writes a successor, begun later, and renames that over the file
 * once it holds enough. So the file is a whole recording at every moment, and nothing is ever copied.
 */
export class RecordingWriter {
  readonly #path: string;
  readonly #encoder: ArrowEncoder;
  readonly #keepSeconds: number;
  /** What a successor must be told first. */
  readonly #liveTargets = new Map<number, Note>();
  #file: StreamFile;
  #successor: StreamFile | undefined;
  #turnoverSeconds: number;

  constructor(path: string, header: Header, { replace = false, keepSeconds = Infinity }: WriterOptions = {}) {
    const forgets = keepSeconds !== Infinity;
    this.#encoder = new ArrowEncoder(header);
    this.#keepSeconds = keepSeconds;
    this.#turnoverSeconds = keepSeconds;
    this.#file = new StreamFile(path, replace);
    try {
      if (forgets && !this.#file.isRegular)
        throw invalidArgument(`--keep needs a regular file, and ${path} is not one.`);
      this.#path = forgets ? realpathSync(path) : path;
      if (forgets) checkSuccessor(this.#path, replace);
      this.#file.append(this.#encoder.schema);
    } catch (error) {
      this.#file.close();
      throw error;
    }
  }

  get bytes(): number {
    return this.#file.bytes;
  }

  /** The entries are with the kernel when this returns. `nowSeconds` is no earlier than any of them. */
  write(entries: readonly Entry[], nowSeconds: number): void {
    const isDue = nowSeconds >= this.#turnoverSeconds && entries.some(({ type }) => type === 'readings');
    // A successor begins with these readings, so that its first is as old as it is.
    const opening = isDue ? [...this.#liveTargets.values(), ...entries] : undefined;
    for (const message of this.#encoder.messages(entries)) {
      this.#file.append(message);
      this.#successor?.append(message);
    }
    for (const entry of entries) {
      if (entry.type === 'target') this.#liveTargets.set(entry.id, entry);
      if (entry.type === 'ended') this.#liveTargets.delete(entry.id);
    }
    if (opening) this.#turnOver(opening, nowSeconds);
  }

  /** Marks the stream as whole. */
  end(): void {
    this.#file.append(END_OF_STREAM);
  }

  close(): void {
    this.#file.close();
    this.#successor?.close();
    if (this.#successor) rmSync(successorOf(this.#path), { force: true });
  }

  #turnOver(opening: readonly Entry[], nowSeconds: number): void {
    if (this.#successor) {
      // Or a power cut could leave the name on an empty file.
      this.#successor.sync();
      try {
        renameSync(successorOf(this.#path), this.#path);
      } catch (error) {
        throw asIsometerError(error, 'RECORDING_FAILED', `cannot replace ${this.#path}`);
      }
      this.#file.close();
      this.#file = this.#successor;
      this.#successor = undefined;
    }
    this.#successor = new StreamFile(successorOf(this.#path), false, this.#file.mode);
    this.#successor.append(this.#encoder.schema);
    for (const message of this.#encoder.messages(opening)) this.#successor.append(message);
    this.#turnoverSeconds = nowSeconds + this.#keepSeconds;
  }
}
