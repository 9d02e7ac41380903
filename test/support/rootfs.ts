import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, mkdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { scratchDirectory } from './containers.js';

/** A root file system with these programs of the host's in /bin, and the libraries that they load. */
export function makeRootfs(...programs: string[]): string {
  const rootfs = scratchDirectory();
  chmodSync(rootfs, 0o755);
  const copy = (from: string, to: string) => {
    mkdirSync(dirname(join(rootfs, to)), { recursive: true });
    copyFileSync(from, join(rootfs, to));
  };
  const paths = programs.map((name) => (name.includes('/') ? name : `/bin/${name}`));
  for (const path of paths) copy(path, `bin/${basename(path)}`);
  const libraries = execFileSync('ldd', paths, { encoding: 'utf8' }).match(/\/\S+(?= \(0x)/g);
  for (const library of new Set(libraries)) copy(library, library);
  return rootfs;
}
