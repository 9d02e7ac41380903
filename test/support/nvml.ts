import { execFileSync } from 'node:child_process';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { projectRoot } from './programs.js';

const SOURCE = join(projectRoot, 'test/gpu/standin/nvml.c');
const BUILD = join(projectRoot, 'build-test');
const OLD_DRIVER = { 580: 0, 470: 1, 440: 2 };

type DriverBranch = keyof typeof OLD_DRIVER;

function standIn(branch: DriverBranch): string {
  const library = join(BUILD, `nvml-${branch}.so`);
  if (!existsSync(library) || statSync(library).mtimeMs < statSync(SOURCE).mtimeMs) {
    mkdirSync(BUILD, { recursive: true });
    const partial = `${library}.${process.pid}`;
    const flags = ['-shared', '-fPIC', '-Wall', '-Wextra', '-Werror', `-DOLD_DRIVER=${OLD_DRIVER[branch]}`];
    execFileSync('cc', [...flags, SOURCE, '-o', partial, '-ldl']);
    renameSync(partial, library);
  }
  return library;
}

/** The UUID of a GPU whose scenario gives it none. */
export const uuidOf = (index: number) =>
  `GPU-${(0x5a000000 + index).toString(16)}-0000-4000-8000-${index.toString(16).padStart(12, '0')}`;

/**
 * Until the test ends, this process and those that it starts see the GPUs of `scenario`, as in
 * `useNvml('gpu 0\ngpu 1')`. test/gpu/standin/README.md has the format. By default, minors are not indexes.
 */
export function useNvml(scenario: string, { driver = 580 }: { driver?: DriverBranch } = {}) {
  const built = standIn(driver);
  const directory = mkdtempSync(join(BUILD, 'nvml-'));
  const library = join(directory, 'libnvidia-ml.so.1');
  const statePath = `${library}.state`;
  const set = (text: string) => {
    writeFileSync(`${statePath}.next`, `${text}\n`);
    renameSync(`${statePath}.next`, statePath);
  };
  copyFileSync(built, library);
  set(scenario);
  const before = process.env.ISOMETER_NVML_LIBRARY;
  process.env.ISOMETER_NVML_LIBRARY = library;
  onTestFinished(() => {
    if (before === undefined) delete process.env.ISOMETER_NVML_LIBRARY;
    else process.env.ISOMETER_NVML_LIBRARY = before;
    rmSync(directory, { recursive: true, force: true });
  });
  /** `set` replaces the scenario. `env` is for a process that does not inherit ours. */
  return { set, library, statePath, directory, env: { ISOMETER_NVML_LIBRARY: library } };
}

/** Above the kernel's largest, as a pid of another namespace may as well be. */
export const NO_SUCH_PID = 2 ** 22 + 1;
