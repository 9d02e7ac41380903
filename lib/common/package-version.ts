import { readFileSync } from 'node:fs';
import { packageRoot } from './package-root.js';

let version: string | undefined;

/** Read once: later there may be no free descriptor, or an upgrade may have replaced the file. */
export function packageVersion(): string {
  version ??= JSON.parse(readFileSync(`${packageRoot()}/package.json`, 'utf8')).version as string;
  return version;
}
