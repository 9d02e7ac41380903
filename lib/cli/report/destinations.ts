import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { isatty } from 'node:tty';
import { invalidArgument } from '../../common/errors.js';
import { prepareOutput } from '../output.js';

const ARROW_MARKER = Buffer.from('ffffffff', 'hex');

function holdsRecording(path: string): boolean {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
  const start = Buffer.alloc(ARROW_MARKER.length);
  const fd = openSync(path, 'r');
  readSync(fd, start);
  closeSync(fd);
  return start.equals(ARROW_MARKER);
}

function identityOf(path: string): string {
  if (path === '-') return path;
  const stats = statSync(path, { throwIfNoEntry: false });
  const { dev, ino } = stats ?? statSync(dirname(path));
  return `${dev}:${ino}/${stats ? '' : basename(path)}`;
}

/**
 * Checks, by flag, that each can be written, that no two are one file, that none but `--record` holds a recording,
 * and that none is one of the `overlays`.
 */
export function checkDestinations(
  paths: Readonly<Record<string, string | undefined>>,
  overlays: readonly string[] = [],
): void {
  const taken = new Map(
    overlays.filter((path) => existsSync(path)).map((path) => [identityOf(path), '--overlay']),
  );
  for (const [flag, path] of Object.entries(paths)) {
    if (path === undefined) continue;
    prepareOutput(flag, path);
    const identity = identityOf(path);
    if (taken.has(identity))
      throw invalidArgument(
        `${taken.get(identity)} and ${flag} both name ${path}. Give each a file of its own.`,
      );
    if (path !== '/dev/null') taken.set(identity, flag);
    if (flag !== '--record' && path !== '-' && holdsRecording(path))
      throw invalidArgument(
        `${flag}: ${path} is a recording, and would be lost. Give the name of the file to write.`,
      );
  }
}

export function refuseTerminal(flag: string, path: string | undefined): void {
  if (path === '-' && isatty(1))
    throw invalidArgument(
      `${flag} is not text, and standard output is a terminal. Give a file, or use a pipe.`,
    );
}
