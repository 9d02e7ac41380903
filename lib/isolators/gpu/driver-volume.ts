// The host's driver, for a container with a root file system of its own. Its libraries must match the kernel module.
import { existsSync } from 'node:fs';
import { open, readFile, realpath } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { absentIfMissing } from '../../common/errors.js';
import { driverVersion } from '../../gpu/inventory.js';
import type { BindMount } from '../../launcher/mounts.js';
import type { LaunchAdditions, Warn } from '../isolator.js';
import { nodeMounts } from './device-nodes.js';

const VOLUME = '/usr/local/nvidia';
const PROGRAMS = ['smi', 'debugdump', 'persistenced', 'cuda-mps-control', 'cuda-mps-server'];
const PROGRAM_DIRECTORIES = ['usr/bin', 'usr/sbin', 'usr/local/bin', 'bin'];
/** The linker's cache holds its paths as C strings, in each of its formats. */
const DRIVER_LIBRARY = /\/[^\0]*\/lib(?:cuda|cudadebugger|nvcuvid|nvoptix|nvidia-[\w-]+)\.so[.\d]*(?=\0)/g;
const ELF_CLASS_OFFSET = 4;
const ELF_CLASS_32 = 1;

interface Library {
  readonly file: string;
  readonly directory: 'lib' | 'lib64';
  /** The name by which programs load it. */
  readonly alias: string;
}

async function directoryFor(library: string): Promise<Library['directory']> {
  const file = await open(library);
  const { buffer } = await file.read(Buffer.alloc(1), 0, 1, ELF_CLASS_OFFSET).finally(() => file.close());
  return buffer[0] === ELF_CLASS_32 ? 'lib' : 'lib64';
}

async function findLibraries(driverRoot: string, version: string): Promise<Library[]> {
  const cache = (await readFile(join(driverRoot, 'etc/ld.so.cache'), 'utf8').catch(absentIfMissing)) ?? '';
  const libraries: Library[] = [];
  for (const [path] of cache.matchAll(DRIVER_LIBRARY)) {
    const file = await realpath(join(driverRoot, path)).catch(absentIfMissing);
    // Leaves out the toolkit's stubs, and what another driver left behind.
    if (file?.endsWith(`.so.${version}`))
      libraries.push({ file, directory: await directoryFor(file), alias: basename(path) });
  }
  return libraries;
}

function findPrograms(driverRoot: string): BindMount[] {
  return PROGRAMS.flatMap((name) => {
    const source = PROGRAM_DIRECTORIES.map((each) => join(driverRoot, each, `nvidia-${name}`)).find(
      existsSync,
    );
    return source ? [{ source, target: `bin/nvidia-${name}`, readOnly: true }] : [];
  });
}

export async function driverVolume(driverRoot: string, warn: Warn): Promise<LaunchAdditions> {
  const version = await driverVersion();
  const libraries = await findLibraries(driverRoot, version);
  if (libraries.length === 0)
    warn(`the linker's cache lists no library of driver ${version}, so none was mounted. Run ldconfig.`);
  const files = new Map(libraries.map(({ file, directory }) => [`${directory}/${basename(file)}`, file]));
  const binds = [...files].map(([target, source]) => ({ source, target, readOnly: true }));
  const links = libraries
    .map(({ file, directory, alias }) => [`${directory}/${alias}`, basename(file)] as const)
    .filter(([name]) => !files.has(name));
  return {
    mounts: [
      { target: VOLUME, binds: [...findPrograms(driverRoot), ...binds], links: Object.fromEntries(links) },
      ...nodeMounts(driverRoot),
    ],
    searchPaths: { PATH: [`${VOLUME}/bin`], LD_LIBRARY_PATH: [`${VOLUME}/lib64`, `${VOLUME}/lib`] },
  };
}
