// These write straight to the descriptor. Touching process.stdout would make a pipe that the workload shares non-blocking.
import {
  accessSync,
  closeSync,
  constants,
  fstatSync,
  openSync,
  statSync,
  unlinkSync,
  writeSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, IsometerError, messageOf } from '../common/errors.js';
import { exposedFileAt, PRIVATE_MODE } from '../common/private-file.js';
import { escapeForTerminal } from '../common/text.js';

/** A terminal that has hung up fails every call with EIO. From a file, EIO is a fault of the disk. */
export const isLostTerminal = (fd: number, error: unknown): boolean =>
  codeOf(error) === 'EIO' && fstatSync(fd).isCharacterDevice();

export function writeAll(fd: number, data: string | Uint8Array): void {
  const bytes = Buffer.from(data);
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(fd, bytes, written);
    } catch (error) {
      if (codeOf(error) === 'EPIPE' || isLostTerminal(fd, error)) return;
      if (codeOf(error) !== 'EAGAIN') throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    }
  }
}

/** With standard error closed or hung up, there is nowhere to say so. */
export function writeError(text: string): void {
  try {
    writeAll(2, text);
  } catch {}
}

function attempt<T>(option: string, path: string, step: () => T): T {
  try {
    return step();
  } catch (cause) {
    const message = `${option}: cannot write ${path} (${messageOf(cause)}).`;
    throw new IsometerError('INVALID_ARGUMENT', message, { cause });
  }
}

/** Writes text that has colours of our own to standard output. Users' text in it must be `printable` already. */
export const printStyled = (text: string) => attempt('the summary', '-', () => writeAll(1, text));

export interface OutputAccess {
  /** Only its owner may read the file. */
  readonly isPrivate?: boolean;
}

/**
 * Checks a destination before the work starts, so that its result is not lost, and returns the function that
 * writes it. `-` is standard output. A file that exists stays as it is until then.
 */
export function prepareOutput(option: string, path: string): (text: string, access?: OutputAccess) => void {
  attempt(option, path, () => {
    const stats = path === '-' ? undefined : statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory() || path === '' || path.endsWith('/')) throw new Error('give the name of a file');
    if (path !== '-') accessSync(stats ? path : dirname(path), constants.W_OK);
  });
  return (text, access) => {
    const output = openOutput(option, path, access);
    output.write(text);
    output.close();
  };
}

function openFile(path: string, { isPrivate }: OutputAccess): number {
  if (!isPrivate) return openSync(path, 'w');
  const exposed = exposedFileAt(path);
  if (exposed) unlinkSync(exposed);
  return openSync(exposed ?? path, exposed ? 'wx' : 'w', PRIVATE_MODE);
}

const CHUNK_LENGTH = 2 ** 16;

/**
 * For text that is too long to hold. It replaces the file at once. A file or a pipe gets the text as it is, and a
 * terminal, by whatever path it is named, gets control characters as escapes.
 */
export function openOutput(option: string, path: string, access: OutputAccess = {}) {
  const fd = path === '-' ? 1 : attempt(option, path, () => openFile(path, access));
  const mayBeTerminal = attempt(option, path, () => fstatSync(fd).isCharacterDevice());
  let pending = '';
  const flush = () => {
    attempt(option, path, () => writeAll(fd, mayBeTerminal ? escapeForTerminal(pending) : pending));
    pending = '';
  };
  return {
    write(text: string): void {
      pending += text;
      if (pending.length >= CHUNK_LENGTH) flush();
    },
    /** For a format that is not text. Call `refuseTerminal` beforehand. */
    writeBytes(bytes: Uint8Array): void {
      attempt(option, path, () => writeAll(fd, bytes));
    },
    close(): void {
      flush();
      if (path !== '-') attempt(option, path, () => closeSync(fd));
    },
  };
}
