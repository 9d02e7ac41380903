// These write straight to the descriptor. Touching process.stdout would make a pipe that the workload shares non-blocking.
import {
  accessSync,
  closeSync,
  constants,
  fstatSync,
  openSync,
  statSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, IsometerError, messageOf } from '../common/errors.js';

/** A terminal that has hung up fails every call with EIO. From a file, EIO is a fault of the disk. */
export const isLostTerminal = (fd: number, error: unknown): boolean =>
  codeOf(error) === 'EIO' && fstatSync(fd).isCharacterDevice();

export function writeAll(fd: number, text: string): void {
  const bytes = Buffer.from(text);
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

function cannotWrite(option: string, path: string, cause: unknown): IsometerError {
  return new IsometerError('INVALID_ARGUMENT', `${option}: cannot write ${path} (${messageOf(cause)}).`, {
    cause,
  });
}

/**
 * Checks a destination before the work starts, so that its result is not lost, and returns the function that
 * writes it. `-` is standard output. A file that exists stays as it is until then.
 */
export function prepareOutput(option: string, path: string): (text: string) => void {
  try {
    const stats = path === '-' ? undefined : statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory() || path === '' || path.endsWith('/')) throw new Error('give the name of a file');
    if (path !== '-') accessSync(stats ? path : dirname(path), constants.W_OK);
  } catch (error) {
    throw cannotWrite(option, path, error);
  }
  return (text) => {
    try {
      if (path === '-') writeAll(1, text);
      else writeFileSync(path, text);
    } catch (error) {
      throw cannotWrite(option, path, error);
    }
  };
}

const CHUNK_LENGTH = 2 ** 16;

/** For text that is too long to hold. It replaces the file at once. */
export function openOutput(option: string, path: string): { write(text: string): void; close(): void } {
  const attempt = <T>(step: () => T): T => {
    try {
      return step();
    } catch (error) {
      throw cannotWrite(option, path, error);
    }
  };
  const fd = path === '-' ? 1 : attempt(() => openSync(path, 'w'));
  let pending = '';
  const flush = () => {
    attempt(() => writeAll(fd, pending));
    pending = '';
  };
  return {
    write(text) {
      pending += text;
      if (pending.length >= CHUNK_LENGTH) flush();
    },
    close() {
      flush();
      if (path !== '-') attempt(() => closeSync(fd));
    },
  };
}
