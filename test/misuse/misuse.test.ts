import { chmodSync, copyFileSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import nodeGypBuild from 'node-gyp-build';
import { expect, test } from 'vitest';
import { launcherPath } from '../../lib/native/addon.js';
import { scratchDirectory } from '../support/containers.js';
import { startProcess } from '../support/node-process.js';
import { useNvml } from '../support/nvml.js';
import { projectRoot } from '../support/programs.js';

/** MISUSE_FACTOR makes the runs that many times longer, and FUZZ_SEED makes them different. */
const FACTOR = Number(process.env.MISUSE_FACTOR ?? 1);

/** The child gives up root, so what it loads is copied to where anyone can reach it. */
function workingDirectory(): string {
  const directory = scratchDirectory();
  const { library, statePath } = useNvml('gpu 0');
  const { ISOMETER_NATIVE_DIR: otherBuild } = process.env;
  copyFileSync(
    otherBuild ? join(otherBuild, 'isometer.node') : nodeGypBuild.path(projectRoot),
    join(directory, 'isometer.node'),
  );
  for (const file of [launcherPath(), library, statePath])
    copyFileSync(file, join(directory, basename(file)));
  chmodSync(directory, 0o777);
  return directory;
}

test.for([
  ['addon', 100],
  ['library', 40],
])(
  'no argument, and no use after close, crashes the %s',
  { timeout: 120_000 * FACTOR },
  async ([script, rounds]) => {
    const cwd = workingDirectory();
    const command = [process.execPath, join(import.meta.dirname, `${script}.js`), `${rounds * FACTOR}`];
    const { code, signal, stdout, stderr } = await startProcess(command, { cwd, detached: true }).ended;
    const [lastCall] = readFileSync(join(cwd, 'last-call'), 'utf8').split('\0');
    expect({ code, signal, stderr }, `the last call was ${lastCall}`).toEqual({
      code: 0,
      signal: null,
      stderr: '',
    });

    // A recipe that is always refused would leave all behind the first check untried.
    const { tally, recipes } = JSON.parse(stdout);
    expect(recipes.filter((name) => !tally[name]?.taken)).toEqual([]);
  },
);
