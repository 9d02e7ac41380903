import { codeOf } from '../common/errors.js';
import { loadAddon } from './addon.js';

declare const brand: unique symbol;
type Handle = { readonly [brand]: 'output' };

export interface OutputOptions {
  /** What becomes of a regular file that holds something. `refuse` fails with EEXIST. */
  readonly existing?: 'refuse' | 'cut' | 'unlink';
  /** How much of it `cut` keeps. */
  readonly keptBytes?: number;
  readonly mode?: number;
  /** `close` then removes it, unless it has been renamed. */
  readonly isTemporary?: boolean;
  /** The steps of both files are then taken in one order. */
  readonly inOrderWith?: OutputFile;
}

export interface OutputState {
  /** Appended, and not yet written. Whoever appends must keep it within a bound. */
  readonly backlogBytes: number;
  readonly writtenBytes: number;
  /** As in `fs.Stats`, or 0 until it is known. */
  readonly mode: number;
  /** Empty until it is open, when a regular file's symbolic links are resolved. `rename` changes it. */
  readonly path: string;
  readonly failure?: Error;
}

interface OutputBinding {
  openOutput(to: string | number, existing: string, keptBytes: number, mode: number, other?: Handle): Handle;
  appendOutput(file: Handle, message: Uint8Array): void;
  syncOutput(file: Handle): void;
  renameOutput(file: Handle, path: string): void;
  chmodOutput(file: Handle, mode: number): void;
  closeOutput(file: Handle, isTemporary: boolean): void;
  awaitOutput(file: Handle): Promise<void>;
  outputState(file: Handle): OutputState;
}

const binding = (): OutputBinding => loadAddon();

/**
 * A file that grows by whole messages, written by one of our own threads. Each call only queues a step, so none
 * blocks, and the steps go on while JavaScript is busy. Once one has failed, all but `close` are skipped.
 */
export class OutputFile {
  readonly #handle: Handle;
  readonly #isTemporary: boolean;

  /** `to` is a path, or a descriptor that stays the caller's. */
  constructor(to: string | number, options: OutputOptions = {}) {
    const { existing = 'refuse', keptBytes = 0, mode = 0o666, inOrderWith: other } = options;
    this.#handle = binding().openOutput(to, existing, keptBytes, mode, other ? other.#handle : undefined);
    this.#isTemporary = options.isTemporary ?? false;
  }

  get state(): OutputState {
    const state = binding().outputState(this.#handle);
    if (state.failure) state.failure.message = `${codeOf(state.failure)}: ${state.failure.message}`;
    return state;
  }

  /** The message is copied. If it cannot all be written, a regular file is cut back to the one before. */
  append(message: Uint8Array | string): void {
    binding().appendOutput(this.#handle, typeof message === 'string' ? Buffer.from(message) : message);
  }

  /** Makes the content durable, and the name too after a `rename`. */
  sync(): void {
    binding().syncOutput(this.#handle);
  }

  rename(path: string): void {
    binding().renameOutput(this.#handle, path);
  }

  chmod(mode: number): void {
    binding().chmodOutput(this.#handle, mode);
  }

  /** It can be repeated. */
  close(): void {
    binding().closeOutput(this.#handle, this.#isTemporary);
  }

  /** Settles after the steps so far, and rejects if the file has failed. It does not keep the process alive. */
  async flushed(): Promise<void> {
    await binding().awaitOutput(this.#handle);
    const { failure } = this.state;
    if (failure) throw failure;
  }
}
