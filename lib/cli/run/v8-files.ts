// The two kinds of file that V8's perf flags make, and how each is told from a file that somebody wants.
import { closeSync, constants, openSync, readdirSync, readSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { listNames } from '../../perf/sysfs.js';

export const MAP_NAME = /^perf-(\d+)\.map$/;
export const LOG_NAME = /^isolate-0x[0-9a-f]+-(\d+)-v8\.log$/;

const HEAD_BYTES = 16_384;
const V8_MAP =
  /^(?:0x)?[0-9a-f]+ [0-9a-f]+ (?:JS|Builtin|Eval|Script|Function|LazyCompile|InterpretedFunction):/;
/** A log that nobody asked for only notes V8's version and its memory. One of `--prof` has other lines at once. */
const OTHER_LOG_LINE = /^(?!v8-|heap-|new,|delete,).*\n/m;
const MOST_SEARCHED_DIRECTORIES = 2000;

export function orAbsent<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}

/** The workload owns these directories, so a name may lead to a link or a pipe. */
function headOf(path: string): string {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const head = Buffer.allocUnsafe(HEAD_BYTES);
    return head.toString('latin1', 0, readSync(fd, head, 0, HEAD_BYTES, 0));
  } finally {
    closeSync(fd);
  }
}

function removeIf(path: string, isUnwanted: (head: string) => boolean): void {
  orAbsent(() => isUnwanted(headOf(path)) && unlinkSync(path));
}

/** Another JIT's map stays. An empty one is V8's only if its process was Node. */
export function removeMap(path: string, wasNode: boolean): void {
  removeIf(path, (head) => (head === '' ? wasNode : V8_MAP.test(head)));
}

function removeLogsAmong(names: readonly string[], directory: string, pids: ReadonlySet<number>): void {
  for (const name of names)
    if (pids.has(Number(LOG_NAME.exec(name)?.[1])))
      removeIf(join(directory, name), (head) => !OTHER_LOG_LINE.test(head));
}

export function removeLogs(directory: string, pids: ReadonlySet<number>): void {
  removeLogsAmong(listNames(directory), directory, pids);
}

/** Looks in these directories and beneath them, the nearest first, up to a limit. */
export function searchAndRemoveLogs(starts: Iterable<string>, pids: ReadonlySet<number>): void {
  const directories = new Set(starts);
  for (const directory of directories) {
    const entries = orAbsent(() => readdirSync(directory, { withFileTypes: true })) ?? [];
    removeLogsAmong(
      entries.map(({ name }) => name),
      directory,
      pids,
    );
    for (const entry of entries)
      if (entry.isDirectory() && directories.size < MOST_SEARCHED_DIRECTORIES)
        directories.add(join(directory, entry.name));
  }
}
