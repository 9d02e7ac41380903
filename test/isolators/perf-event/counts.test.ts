import { spawnSync } from 'node:child_process';
import { cpus } from 'node:os';
import { describe, expect, test } from 'vitest';
import { EventCatalog } from '../../../lib/perf/catalog.js';
import { DEFAULT_EVENTS, probePerf } from '../../../lib/perf/index.js';
import { fakeSysfs } from '../../perf/fake-sysfs.js';
import { eventually, isEmulated } from '../../support/machine.js';
import { has, need } from '../../support/needs.js';
import { workload } from '../../support/programs.js';
import { countPerfDescriptors, hold, makeCgroup, makeIsolator, setCpuOnline } from './harness.js';

const PAGES = isEmulated ? 20_000 : 50_000;
const touchPages = [workload('known-events'), String(PAGES), '0'];

async function measure(command, events, info = {}, environment = undefined) {
  const { isolator, launch, warnings } = makeIsolator(undefined, environment);
  const held = await launch('job', command, { events, ...info });
  expect(await held.release()).toEqual([0, null]);
  const usage = await isolator.usage('job');
  await isolator.cleanup('job');
  expect(countPerfDescriptors()).toBe(0);
  expect(warnings).toEqual([]);
  return usage;
}

function expectPageFaults({ value }) {
  expect(value).toBeGreaterThanOrEqual(PAGES);
  expect(value).toBeLessThan(PAGES * 1.01);
}

describe.for(['per-task', 'cgroup'])('counting %s', (method) => {
  function place(context) {
    need(context, 'perf');
    return { cgroup: method === 'cgroup' ? makeCgroup(context) : undefined };
  }

  test("a child's page faults, under every spelling", async (context) => {
    const events = ['faults', '{minor-faults,page-faults}:u', 'software/config=2,name=pf/u'];
    const usage = await measure(touchPages, events, place(context));
    expect(Object.keys(usage.perf)).toEqual(['page_faults', 'minor_faults:u', 'page_faults:u', 'pf']);
    for (const count of Object.values(usage.perf)) expectPageFaults(count);
    expect(usage.perf.pf).toMatchObject({ unit: 'count', coverage: 1 });
    expect(usage.method.perf).toBe(has('perf-kernel') ? method : `${method}, user mode only`);
  });

  test('page faults agree with perf stat', async (context) => {
    const info = place(context);
    need(context, 'perf-stat');
    const peer = spawnSync('perf', ['stat', '-x,', '-e', 'page-faults', ...touchPages], { encoding: 'utf8' });
    const { perf } = await measure(touchPages, ['page-faults'], info);
    expect(Math.abs(perf.page_faults.value / Number.parseInt(peer.stderr, 10) - 1)).toBeLessThan(0.01);
  });

  test('clocks are in milliseconds, wherever they stand in a group', async (context) => {
    const usage = await measure(
      [workload('actor'), 'burn', '300'],
      ['{faults,task-clock,cpu-clock}'],
      place(context),
    );
    for (const clock of [usage.perf.task_clock, usage.perf.cpu_clock]) {
      expect(clock.unit).toBe('ms');
      // perf's clocks include steal time, so wall time is the bound.
      expect(clock.value).toBeGreaterThan(285);
      expect(clock.value).toBeLessThan(usage.perfWindow.durationSeconds * 1000);
    }
  });

  test('a tracepoint counts exactly', async (context) => {
    need(context, 'tracepoints');
    const command = [workload('known-events'), '0', '10000'];
    const { perf } = await measure(
      command,
      ['syscalls:sys_e*_getppid', 'syscalls:sys_enter_getppid:u'],
      place(context),
    );
    expect(perf['syscalls:sys_enter_getppid'].value).toBe(10_000);
    expect(perf['syscalls:sys_enter_getppid:u'].value).toBe(10_000);
    expect(perf['syscalls:sys_exit_getppid'].value).toBe(10_000);
  });

  test('each default event is either counted or explained', async (context) => {
    const { perf, unavailable } = await measure(['sleep', '0.01'], DEFAULT_EVENTS, place(context));
    expect(Object.keys(perf).length + Object.keys(unavailable).length).toBe(10);
    expect(perf.task_clock.value).toBeGreaterThan(0);
    if (has('perf-kernel')) expect(perf.context_switches.value).toBeGreaterThan(0);
    else expect(unavailable['perf.context_switches']).toMatch(/kernel mode/);
    if (!has('perf-hardware'))
      expect(unavailable['perf.instructions']).toBe((await probePerf()).hardware.reason);
  });

  test('a group goes on without a leader that the machine lacks', async (context) => {
    const usage = await measure(touchPages, ['{software/config=999/,faults}'], place(context));
    expect(Object.keys(usage.unavailable)).toEqual(['perf.software/config=999/']);
    expectPageFaults(usage.perf.page_faults);
  });
});

test("a hybrid CPU's core types add up in a cgroup", async (context) => {
  const cgroup = makeCgroup(context);
  // Both are really the software PMU, whose event 2 is page faults.
  const root = fakeSysfs({
    'cpu_core/type': 1,
    'cpu_core/cpus': 0,
    'cpu_atom/type': 1,
    'cpu_atom/cpus': '1-4095',
  });
  const { perf } = await measure(touchPages, ['r2'], { cgroup }, { catalog: new EventCatalog(root) });
  expectPageFaults(perf.r2);
});

test("where the kernel refuses a core type in a generic event, each type's own event is counted", async (context) => {
  const cgroup = makeCgroup(context);
  // The software PMU refuses that encoding as Arm's did before Linux 6.6. Its event 2 is page faults.
  const pmu = (name, cpus) => ({
    [`${name}/type`]: 1,
    [`${name}/cpus`]: cpus,
    [`${name}/events/inst_retired`]: 'event=0x0002',
  });
  const root = fakeSysfs({ ...pmu('armv8_cortex_a53', 0), ...pmu('armv8_cortex_a72', '1-4095') });
  const usage = await measure(
    touchPages,
    ['{branches,instructions}'],
    { cgroup },
    { catalog: new EventCatalog(root) },
  );
  expectPageFaults(usage.perf.instructions);
  expect(Object.keys(usage.unavailable)).toEqual(['perf.branches']);
});

describe('a CPU that goes offline and returns', () => {
  const FAULTS = 2000;
  const faultOnCpu1 = async (cgroup) =>
    (await hold(['taskset', '-c', '1', workload('known-events'), String(FAULTS), '0'], cgroup)).release();

  test('is counted again without being asked, and nothing counted before is lost', async (context) => {
    need(context, 'cpu-hotplug', 'program:taskset');
    const cgroup = makeCgroup(context);
    const { isolator, launch, warnings } = makeIsolator(undefined, { graceMs: 20_000 });
    const lists = { alone: 'faults', sibling: 'task-clock,faults', pinned: 'faults:D' };
    for (const [id, events] of Object.entries(lists))
      await launch(id, ['true'], { cgroup, events: [events] });
    await faultOnCpu1(cgroup);
    setCpuOnline(false);
    setCpuOnline(true);
    await eventually(() => warnings.length === 3);
    await faultOnCpu1(cgroup);
    for (const id of Object.keys(lists)) {
      const { perf, unavailable } = await isolator.usage(id);
      const { value } = perf.page_faults ?? perf['page_faults:D'];
      // Each run of the workload has a few hundred faults more, as it starts.
      expect(value, id).toBeGreaterThan(2 * FAULTS);
      expect(value, id).toBeLessThan(3 * FAULTS);
      expect(unavailable).toEqual({
        'perf.cpuHotplug': expect.stringMatching(/came online.*at most [\d.]+ s/),
      });
    }
    expect(warnings).toEqual(Object.keys(lists).map((id) => expect.stringMatching(`"${id}".*came online`)));
  });

  test('spoils only the window in which it returns', async (context) => {
    need(context, 'cpu-hotplug');
    const { launch, warnings, nextSample } = makeIsolator(
      { events: 'faults', duration: 1000, interval: 1000 },
      { graceMs: 20_000 },
    );
    await launch('job', ['true'], { cgroup: makeCgroup(context) });
    // An open window has the event and a sentinel on each CPU.
    await eventually(() => countPerfDescriptors() === 2 * cpus().length);
    setCpuOnline(false);
    setCpuOnline(true);
    await nextSample('job');
    expect(warnings).toEqual([expect.stringMatching(/discarded a perf window: a CPU came online/)]);
  });
});

test('a one-shot container is counted per task even if it has a cgroup', async (context) => {
  const usage = await measure(['true'], ['faults'], {
    cgroup: makeCgroup(context),
    plan: { events: 'per-task' },
  });
  expect(usage.method.perf).toBe('per-task');
});

test('reads succeed while tasks with an inherited group come and go', async (context) => {
  need(context, 'perf');
  const { isolator, launch, warnings } = makeIsolator({
    events: '{faults,task-clock,minor-faults}',
    continuous: true,
  });
  const held = await launch('job', ['sh', '-c', `for i in $(seq ${isEmulated ? 30 : 500}); do (:); done`]);
  let running = true;
  void held.release().then(() => {
    running = false;
  });
  while (running) await isolator.usage('job');
  expect(warnings).toEqual([]);
});

test('a recovered container counts from its recovery, and one without a cgroup has no perf', async (context) => {
  const cgroup = makeCgroup(context);
  const { pid, release } = await hold(touchPages, cgroup);
  const { isolator } = makeIsolator({ events: 'faults', continuous: true });
  const before = Date.now();
  await isolator.recover([
    { id: 'kept', pid, plan: { events: 'cgroup' }, cgroups: { perf_event: cgroup } },
    { id: 'bare', pid, plan: { events: 'cgroup' }, cgroups: {} },
  ]);
  await release();
  const usage = await isolator.usage('kept');
  expectPageFaults(usage.perf.page_faults);
  expect(usage.perfWindow.timestamp).toBeGreaterThanOrEqual(before);
  expect(await isolator.usage('bare')).toEqual({
    unavailable: { perf: expect.stringContaining('no cgroup') },
  });
});
