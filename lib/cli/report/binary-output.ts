import { writeFileSync } from 'node:fs';
import { isatty } from 'node:tty';
import { codeOf, invalidArgument, messageOf } from '../../common/errors.js';
import { type OutputAccess, openOutput } from '../output.js';

export function refuseTerminal(flag: string, path: string | undefined): void {
  if (path === '-' && isatty(1))
    throw invalidArgument(
      `${flag} is not text, and standard output is a terminal. Give a file, or use a pipe.`,
    );
}

export function writeBinary(flag: string, path: string, bytes: Uint8Array, access: OutputAccess): void {
  // This makes the file, with its mode.
  const output = openOutput(flag, path, access);
  try {
    writeFileSync(path === '-' ? 1 : path, bytes);
  } catch (error) {
    if (codeOf(error) !== 'EPIPE')
      throw invalidArgument(`${flag}: cannot write ${path} (${messageOf(error)}).`);
  }
  output.close();
}
