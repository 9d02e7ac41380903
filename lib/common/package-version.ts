import { readFileSync } from 'node:fs';
import { packageRoot } from './package-root.js';

export function packageVersion(): string {
  return JSON.parse(readFileSync(`${packageRoot()}/package.json`, 'utf8')).version;
}
