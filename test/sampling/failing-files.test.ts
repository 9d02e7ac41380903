import { expect, test } from 'vitest';
import { needCgroups, parentCgroups } from '../support/containers.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';

/** The first rows of a monitor for which each read of `paths` fails with `error`. */
async function rowsWhileFailing(context, paths: string[], error: string, targets) {
  const fault = ['-e', 'trace=pread64', '-e', `inject=pread64:error=${error}`];
  const strace = ['-f', '-qq', '-o', '/dev/null', ...fault, ...paths.flatMap((path) => ['-P', path])];
  need(context, 'strace');
  const program = nodeProgram(`
    const watch = isometer.monitor(${JSON.stringify(targets)}, { metrics: ['cpu', 'pressure'], deadline: '1m' });
    const rows = new Map();
    for await (const batch of watch) {
      for (const row of batch.rows()) rows.set(row.target, row);
      if (rows.size === watch.targets.length) break;
    }
    console.log(JSON.stringify([...rows.values()]));`);
  return JSON.parse((await startProcess(['strace', ...strace, ...program]).ended).stdout);
}

test('pressure that is built in but turned off has the fix, and costs nothing else', async (context) => {
  needCgroups(context, 'unified');
  const cgroup = parentCgroups.parents.unified.path;
  const paths = ['cpu', 'memory', 'io'].flatMap((name) => [
    `${cgroup}/${name}.pressure`,
    `/proc/pressure/${name}`,
  ]);
  need(context, 'pressure');
  const rows = await rowsWhileFailing(context, paths, 'EOPNOTSUPP', [{ cgroup }, { host: true }]);
  expect(rows).toHaveLength(2);
  for (const { cpu, pressure, unavailable } of rows) {
    expect([cpu.userSeconds > 0, pressure]).toEqual([true, undefined]);
    // A cgroup never has the host's iowait and steal.
    const lost = Object.keys(unavailable).filter(
      (name) => !unavailable[name].includes('only for the whole host'),
    );
    expect(lost).toEqual(Array(6).fill(expect.stringMatching(/^pressure/)));
    expect(unavailable['pressure.cpu.someSeconds']).toContain('psi=1');
  }
});
