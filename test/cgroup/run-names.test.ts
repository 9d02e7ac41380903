import { readFileSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { baseOf, newOwnedName } from '../../lib/cgroup/owned-names.js';
import { labelRunsIn, runCgroupName } from '../../lib/cgroup/run-names.js';
import { cgroupsOwnedBy, needCgroups, scratchDirectory } from '../support/containers.js';
import { isometer } from '../support/node-process.js';

test.for([
  ['/usr/bin/g++', 'g++'],
  ['a_2b.py', 'a_2b.py'],
  ['./語 \n-', '語 \n-'],
  ['+'.repeat(300), '+'.repeat(48)],
])('the cgroup of a run of %j names it, and the release can sweep it', ([program, shown]) => {
  const name = runCgroupName(newOwnedName(), program);
  expect(name).toMatch(/^isometer-\d+-\d+-\d+-\w+$/);
  expect(name.length).toBeLessThan(256);
  expect(labelRunsIn(`/a/${name}/b`)).toBe(`/a/run ${shown} (${process.pid})/b`);
  expect(baseOf(`/a/${name}/b`)).toBe('/a');
});

test("a containerizer's cgroup is not taken for a run", () => {
  const name = newOwnedName();
  expect(labelRunsIn(name)).toBe(name);
});

test('top and a recording name a run by its program, and keep its path', async (context) => {
  needCgroups(context, 'cpuacct');
  const directory = scratchDirectory();
  symlinkSync('/bin/sh', join(directory, 'my-g++'));
  const run = isometer(['run', '--', join(directory, 'my-g++'), '-c', 'echo started; read hunter2']);
  await run.printed(/started/);
  const { pid } = run.child;
  const name = basename(cgroupsOwnedBy(pid)[0]);
  const file = join(directory, 'all.arrows');
  const [top] = await Promise.all([
    isometer(['top', '--json', '-n', '1', '-i', '100ms', '--flat', '--filter', `my-g++ (${pid})`]).ended,
    isometer(['record', '--all', '-i', '100ms', '-d', '300ms', '-o', file]).ended,
  ]);
  const row = JSON.parse(top.stdout.split('\n')[0]);
  expect([row.name, basename(row.cgroup)]).toEqual([`run my-g++ (${pid})`, name]);
  const report = async (...flags: string[]) =>
    (await isometer(['report', file, '--target', `-${pid}-`, ...flags]).ended).stdout;
  expect(await report()).toContain(`run my-g++ (${pid})`);
  expect(JSON.parse(await report('--json', '-')).targets[0].name).toBe(row.cgroup);
  expect(readFileSync(file, 'latin1')).not.toContain('hunter2');
});
