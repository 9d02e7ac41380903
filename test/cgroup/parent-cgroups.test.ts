import { mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { actor, isAlive, needCgroups, parentCgroups, SLEEP, sh } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, nodeProgram, startProcess } from '../support/node-process.js';

const read = (path: string) => readFileSync(path, 'utf8').trim();
const subdirectories = (path: string) =>
  readdirSync(path, { withFileTypes: true }).filter((entry) => entry.isDirectory());

function makeCgroup(controller: string, name = 'test'): string {
  const path = `${parentCgroups.parents[controller].path}/${name}-${process.pid}`;
  mkdirSync(path);
  onTestFinished(async () => {
    await eventually(() => read(`${path}/cgroup.procs`) === '');
    rmdirSync(path);
  });
  return path;
}

const startIn = (cgroup: string, command: string[]) =>
  startProcess(sh('echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup, ...command), {
    env: { ...process.env, ISOMETER_CGROUP_ROOT: '' },
  });

const LIMITED = [...CLI, 'run', '--json', '-', '--memory', '32M', '--', ...actor('hold 100')];

test('a named root holds our cgroups, by its directory or by its cgroup path', async (context) => {
  needCgroups(context, 'memory');
  const root = makeCgroup('memory');
  for (const name of [root, root.slice(parentCgroups.parents.memory.hierarchy.length)]) {
    const { stdout } = await startProcess([
      ...CLI,
      'run',
      '--cgroup-root',
      name,
      '--',
      'cat',
      '/proc/self/cgroup',
    ]).ended;
    expect(stdout).toContain(`/test-${process.pid}/isometer-`);
    expect(subdirectories(root)).toEqual([]);
  }
});

test("a limit on the caller's cgroup still holds", async (context) => {
  needCgroups(context, 'memory');
  const caller = makeCgroup('memory');
  const isV2 = parentCgroups.parents.memory.version === 2;
  writeFileSync(`${caller}/${isV2 ? 'memory.max' : 'memory.limit_in_bytes'}`, '200M');
  const { stdout } = await startIn(caller, [...CLI, 'run', '--json', '-', '--', ...actor('hold 400')]).ended;
  expect(JSON.parse(stdout)).toMatchObject({
    limitation: 'memory',
    message: expect.stringContaining('enclosing'),
  });
});

test('a limit that the kernel refuses is an error, and the command never runs', async (context) => {
  needCgroups(context, 'cpu');
  need(context, 'v1:cpu');
  const caller = makeCgroup('cpu');
  writeFileSync(`${caller}/cpu.cfs_quota_us`, '100000');
  expect(await startIn(caller, [...CLI, 'run', '--cpus', '2', '--', 'echo', 'ran']).ended).toMatchObject({
    code: 125,
    stdout: '',
    stderr: expect.stringContaining('cgroup v1 refuses 2'),
  });
});

describe('on cgroup v2', () => {
  function makeV2Cgroup(context, name?: string) {
    needCgroups(context, 'memory');
    need(context, 'no:v1:memory');
    return makeCgroup('memory', name);
  }
  const isAsFound = (path) =>
    subdirectories(path).length === 0 && read(`${path}/cgroup.subtree_control`) === '';

  test('alone in its cgroup, it steps into a leaf, and puts everything back', async (context) => {
    const caller = makeV2Cgroup(context);
    for (const _ of ['first', 'second']) {
      expect(JSON.parse((await startIn(caller, LIMITED).ended).stdout).limitation).toBe('memory');
      expect(isAsFound(caller)).toBe(true);
    }
  });

  test('the library does so too, even when it is killed', async (context) => {
    const caller = makeV2Cgroup(context);
    const { child, printed } = startIn(
      caller,
      nodeProgram(`
        console.log((await isometer.run(['true'])).method.memory);
        await isometer.run(['sh', '-c', 'echo started; sleep 600'], { limits: { cpus: 1 } });`),
    );
    await printed(/^cgroup-v2\nstarted/);
    child.kill('SIGKILL');
    await eventually(() => isAsFound(caller));
  });

  test('beside other processes, it moves none: it measures, and refuses limits with the fix', async (context) => {
    const caller = makeV2Cgroup(context);
    const neighbour = startIn(caller, SLEEP).child;
    await eventually(() => read(`${caller}/cgroup.procs`) !== '');
    const measured = JSON.parse(
      (await startIn(caller, [...CLI, 'run', '--json', '-', '--', 'true']).ended).stdout,
    );
    expect(measured.method).toMatchObject({ cpu: 'cgroup-v2', memory: 'sampled-rss' });
    expect(await startIn(caller, LIMITED).ended).toMatchObject({
      code: 125,
      stderr: expect.stringMatching(/holds other processes.*--cgroup-root/),
    });
    expect([isAsFound(caller), isAlive(neighbour.pid), read(`${caller}/cgroup.procs`)]).toEqual([
      true,
      true,
      `${neighbour.pid}`,
    ]);

    const root = makeV2Cgroup(context, 'root');
    const rooted = await startIn(caller, LIMITED.toSpliced(3, 0, '--cgroup-root', root)).ended;
    expect(JSON.parse(rooted.stdout).limitation).toBe('memory');
  });

  test('where no more cgroups may be made, it measures without', async (context) => {
    needCgroups(context, 'unified');
    const caller = makeCgroup('unified');
    writeFileSync(`${caller}/cgroup.max.descendants`, '0');
    const { stdout } = await startIn(caller, [...CLI, 'run', '--json', '-', '--', 'true']).ended;
    expect(JSON.parse(stdout)).toMatchObject({
      exitCode: 0,
      method: { cpu: 'rusage' },
      warnings: [expect.stringContaining('without cgroups')],
    });
  });
});
