import { mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseLayout } from '../../lib/cgroup/layout.js';
import { cgroupsAt } from '../../lib/sampling/cgroup-location.js';
import { hold, setCpuOnline } from '../isolators/perf-event/harness.js';
import { startActor } from '../support/actor.js';
import { eventually, isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { ownCgroupFor } from '../support/own-cgroups.js';
import { workload } from '../support/programs.js';
import { cpuOf, startWatching } from '../support/watching.js';

const MIB = 2 ** 20;

/** A new cgroup beneath our own, in the hierarchy that serves `controller`. */
function scratchCgroup(context, controller = 'cpuacct') {
  const own = ownCgroupFor(controller);
  need(context, `v${own?.version ?? 2}:${controller}`);
  const directory = join(own.path, `isometer-test-${process.pid}`);
  const made = new Set<string>();
  const make = (name: string) => made.add(name) && mkdirSync(join(directory, name));
  const remove = (name: string) => made.delete(name) && rmdirSync(join(directory, name));
  make('.');
  onTestFinished(async () => {
    for (const name of [...made].reverse()) {
      await eventually(() => readFileSync(join(directory, name, 'cgroup.procs'), 'utf8') === '');
      remove(name);
    }
  });
  async function start(script: string, name = '.') {
    const actor = startActor(`say cue ${script} say stay reap`);
    writeFileSync(join(directory, name, 'cgroup.procs'), String(await actor.said()));
    return async () => {
      actor.cue();
      await actor.said();
    };
  }
  const path = join(own.name, basename(directory));
  return { directory, path, version: own.version, make, remove, start };
}

test.for(['directory', 'path'])('CPU time of a cgroup named by its %s', async (form, context) => {
  const cgroup = scratchCgroup(context);
  const act = await cgroup.start('fork [ burn 100 ] reap');
  const { nextRow } = startWatching({ cgroup: cgroup[form] }, { interval: '10ms', metrics: ['cpu', 'pids'] });
  await act();
  const row = await nextRow();
  expect(row.target).toMatchObject({
    kind: 'cgroup',
    name: cgroup.path,
    method: { cpu: `cgroup-v${cgroup.version}` },
  });
  expect(row.processes).toBe(1);
  expect(cpuOf(row)).toBeGreaterThan(0.099);
  if (!isEmulated) expect(cpuOf(row)).toBeLessThan(0.13);
});

test('memory and faults of a cgroup', async (context) => {
  const cgroup = scratchCgroup(context, 'memory');
  const act = await cgroup.start('hold 32 repeat 16 [ hold 1 ]');
  const { nextRow } = startWatching(
    { cgroup: cgroup.directory },
    { interval: '20ms', metrics: ['memory', 'faults'] },
  );
  await nextRow();
  await act();
  const row = await nextRow(({ faults }) => faults.minor > 16 * 200);
  expect(row.memory.currentBytes).toBeGreaterThan(48 * MIB);
  expect(row.memory.currentBytes).toBeLessThan(52 * MIB);
  expect(row.faults.minor).toBeLessThan(48 * 256 + 1000);
  expect(row.unavailable).toEqual({ 'memory.rssBytes': 'the kernel keeps it only for processes' });
});

test('events of a cgroup, which ends when it is removed though no file of it is read', async (context) => {
  need(context, 'perf-cgroup');
  const cgroup = scratchCgroup(context, 'perf_event');
  cgroup.make('idle');
  const act = await cgroup.start('burn 50 repeat 4 [ hold 1 ]');
  const targets = [{ cgroup: cgroup.directory }, { cgroup: join(cgroup.directory, 'idle') }];
  const { watch, nextRow, ended } = startWatching(targets, {
    interval: '20ms',
    metrics: [],
    events: 'task-clock,page-faults',
  });
  const [busy, idle] = watch.targets;
  await nextRow((row) => row.target === busy);
  await act();
  const counted = (await nextRow((row) => row.target === busy)).perf;
  expect(counted.task_clock.value).toBeGreaterThan(49);
  expect(counted.page_faults.value).toBeGreaterThanOrEqual(1024);
  expect(counted.page_faults.value).toBeLessThan(1200);
  expect((await nextRow((row) => row.target === idle)).perf.task_clock.value).toBe(0);
  cgroup.remove('idle');
  await eventually(() => ended.includes(idle));
});

test('members are counted afresh in every row', async (context) => {
  const cgroup = scratchCgroup(context);
  const act = await cgroup.start('fork [ stay ] thread [ stay ]');
  const { nextRow } = startWatching({ cgroup: cgroup.directory }, { interval: '10ms', metrics: ['pids'] });
  expect(await nextRow()).toMatchObject({ processes: 1, threads: 1 });
  await act();
  expect(await nextRow()).toMatchObject({ processes: 2, threads: 3 });
});

test('a CPU that comes online is counted, and a row says that some of it was missed', async (context) => {
  need(context, 'cpu-hotplug', 'perf-cgroup', 'program:taskset');
  const cgroup = scratchCgroup(context, 'perf_event');
  setCpuOnline(false);
  const { nextRow, rows } = startWatching(
    { cgroup: cgroup.directory },
    { interval: '50ms', metrics: [], events: 'task-clock' },
  );
  await nextRow();
  // First a CPU that never had counters, and then one that goes and returns at once.
  for (const [round, states] of [[true], [false, true]].entries()) {
    const seen = rows.length;
    for (const state of states) setCpuOnline(state);
    const gap = await eventually(() => rows.slice(seen).find(({ perf }) => !perf));
    expect(gap.unavailable['perf.task_clock']).toMatch(/came online/);
    const burner = await hold(['taskset', '-c', '1', workload('actor'), 'burn', '200'], {
      path: cgroup.directory,
    });
    await burner.release();
    expect((await nextRow()).perf.task_clock.value).toBeGreaterThan(190 * (round + 1));
  }
});

test('cgroups beneath one are followed as they come, go and come back', async (context) => {
  const cgroup = scratchCgroup(context);
  cgroup.make('old');
  const under = { cgroupsUnder: cgroup.directory };
  const { watch, began, ended, nextRow } = startWatching(under, { interval: '20ms', metrics: ['cpu'] });
  const namesOf = (targets) => targets.map(({ name }) => name.slice(cgroup.path.length));
  expect(namesOf(watch.targets)).toEqual(['/old']);

  for (const name of ['a b', 'a b/deep']) cgroup.make(name);
  await (await cgroup.start('burn 30', 'a b/deep'))();
  cgroup.remove('old');
  cgroup.make('old');
  await eventually(() => began.length === 4 && ended.length === 1);
  expect(namesOf(watch.targets).sort()).toEqual(['/a b', '/a b/deep', '/old']);
  expect(ended).toEqual([began[0]]);
  expect(cpuOf(await nextRow(({ target }) => target.name.endsWith('/a b')))).toBeGreaterThan(0.025);
  expect(cpuOf(await nextRow(({ target }) => target.name.endsWith('/old')))).toBe(0);

  watch.remove(under);
  await eventually(() => ended.length === 4);
});

describe('on a hybrid host', () => {
  const mounts = { cpuacct: 'cpu,cpuacct', memory: 'memory' };
  const layout = parseLayout(
    [
      ...Object.values(mounts).map((name) => `1 1 0:1 / /cg/${name} rw - cgroup cgroup rw,${name}`),
      '1 1 0:1 / /cg/unified rw - cgroup2 cgroup2 rw',
    ].join('\n'),
    '2:cpu,cpuacct:/\n1:memory:/\n0::/\n',
  );
  const [cpu, memory, unified] = layout;
  const pathsOf = (hierarchies) => {
    const cgroups = cgroupsAt({ path: '/job', hierarchies }, layout);
    return [cgroups.cpuacct?.path, cgroups.cpu?.path, cgroups.memory?.path];
  };

  test('each controller is read where it is bound', () => {
    expect(pathsOf([unified, cpu, memory])).toEqual([
      '/cg/unified/job',
      '/cg/cpu,cpuacct/job',
      '/cg/memory/job',
    ]);
    expect(pathsOf([cpu, unified])).toEqual(['/cg/cpu,cpuacct/job', '/cg/cpu,cpuacct/job', undefined]);
    expect(pathsOf([unified])).toEqual(['/cg/unified/job', undefined, undefined]);
  });
});
