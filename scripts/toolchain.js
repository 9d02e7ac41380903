// What the install script and the build both ask of this machine.
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';

/** Each compiler takes some 300 MB. */
const MOST_JOBS = 8;

export const BUILD_NEEDS = 'python3, make and a C++20 compiler';

export const libc = () => (process.report.getReport().header.glibcVersionRuntime ? 'glibc' : 'musl');

export function nodeGypEnvironment() {
  // Unless told where they are, node-gyp downloads headers even when they are installed.
  const prefix = resolve(process.execPath, '../..');
  const headers = existsSync(join(prefix, 'include/node/node_api.h')) ? { npm_config_nodedir: prefix } : {};
  return { ...headers, JOBS: `${Math.min(availableParallelism(), MOST_JOBS)}`, ...process.env };
}
