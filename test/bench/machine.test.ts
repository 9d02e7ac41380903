import { expect, test } from 'vitest';
import { MiB, sh } from '../support/containers.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { foreignCgroups } from '../support/scrapes.js';

test.for([
  ['cpu', ['cpu.cfs_quota_us', 'cpu.max'], 100_000, { cpuCount: 1 }],
  ['memory', ['memory.limit_in_bytes', 'memory.max'], 300 * MiB, { memoryBytes: 300 * MiB }],
])(
  "the machine has the %s that the caller's cgroup leaves it",
  async ([controller, files, limit, machine], context) => {
    const { directory, version, make, write } = foreignCgroups(context, controller);
    make('caller');
    write('caller', files[version - 1], limit);
    const program = nodeProgram(
      `console.log(JSON.stringify(await isometer.bench([['true']], { runs: 1, cgroup: false })))`,
    );
    const inCaller = sh('echo $$ > "$0/caller/cgroup.procs" && exec "$@"', directory, ...program);
    expect(JSON.parse((await startProcess(inCaller).ended).stdout).machine).toMatchObject(machine);
  },
);
