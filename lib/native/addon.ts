import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import nodeGypBuild from 'node-gyp-build';
import { IsometerError, messageOf } from '../common/errors.js';
import { packageRoot } from '../common/package-root.js';
import { requireLinux } from '../common/platform.js';

let loaded: { addon: unknown; launcherPath: string } | undefined;

function unavailable(reason: string, remedy: string, cause?: unknown): IsometerError {
  const message = `cannot load the native addon on ${process.platform}-${process.arch}: ${reason}\n${remedy}`;
  return new IsometerError('ADDON_UNAVAILABLE', message, { cause });
}

function loadFrom(find: () => string, remedy: string): NonNullable<typeof loaded> {
  try {
    const path = find();
    return { addon: createRequire(path)(path), launcherPath: resolve(path, '../isometer-launcher') };
  } catch (cause) {
    throw unavailable(messageOf(cause).replace(/\n.*/s, ''), remedy, cause);
  }
}

function addonIn(directory: string): string {
  const names = ['isometer.node', 'isometer.glibc.node', 'isometer.musl.node'];
  const path = names.map((name) => resolve(directory, name)).find(existsSync);
  if (!path) throw new Error(`it is not in ${resolve(directory)}`);
  return path;
}

function isOurs(root: string): boolean {
  const manifest = `${root}/package.json`;
  return existsSync(manifest) && createRequire(manifest)(manifest).name === 'isometer';
}

function load(): NonNullable<typeof loaded> {
  requireLinux();
  const directory = process.env.ISOMETER_NATIVE_DIR;
  if (directory) {
    return loadFrom(
      () => addonIn(directory),
      "ISOMETER_NATIVE_DIR must name a copy of isometer's build/Release, or of its prebuild for this machine.",
    );
  }
  // A CommonJS bundle has no import.meta. Any bundle has the application's package above it, and perhaps its addon.
  const root = import.meta.url && packageRoot();
  if (!root || !isOurs(root)) {
    throw unavailable(
      "isometer's code is not in its package, as happens in a bundle",
      'Mark isometer as external (--external:isometer in esbuild), or copy its ' +
        `prebuilds/linux-${process.arch} and set ISOMETER_NATIVE_DIR to the copy.`,
    );
  }
  return loadFrom(
    () => nodeGypBuild.path(root),
    'Released prebuilds are for x64 and arm64 with glibc 2.28 or later. Elsewhere, compile it with ' +
      '`npm rebuild isometer --ignore-scripts=false`, which needs python3, make and a C++20 compiler.',
  );
}

/** Loads the addon on first use. Each file of this folder declares the type of one area of it. */
export function loadAddon<Binding>(): Binding {
  loaded ??= load();
  return loaded.addon as Binding;
}

export function launcherPath(): string {
  loaded ??= load();
  return loaded.launcherPath;
}
