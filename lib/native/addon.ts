import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import nodeGypBuild from 'node-gyp-build';
import { IsometerError, messageOf } from '../common/errors.js';
import { packageRoot } from '../common/package-root.js';

const require = createRequire(import.meta.url);

let loaded: { addon: unknown; launcherPath: string } | undefined;

function findAddon(): string {
  const otherBuild = process.env.ISOMETER_NATIVE_DIR;
  if (otherBuild) return resolve(otherBuild, 'isometer.node');
  return nodeGypBuild.path(packageRoot());
}

function load(): NonNullable<typeof loaded> {
  try {
    const path = findAddon();
    return { addon: require(path), launcherPath: resolve(path, '../isometer-launcher') };
  } catch (cause) {
    throw new IsometerError(
      'ADDON_UNAVAILABLE',
      `cannot load the native addon on ${process.platform}-${process.arch}: ${messageOf(cause).trim()}\n` +
        'Build it with `npm rebuild isometer`, which needs Linux, python3, make and a C++20 compiler.',
      { cause },
    );
  }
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
