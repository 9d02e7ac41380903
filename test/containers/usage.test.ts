import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { mergeUsage } from '../../lib/containers/merge-usage.js';
import { monitor } from '../../lib/index.js';
import { METRICS } from '../../lib/metrics/table.js';
import {
  actor,
  containerizer,
  cpuSeconds,
  firstLine,
  MiB,
  needCgroups,
  SLEEP,
  scratchDirectory,
  sh,
  timed,
} from '../support/containers.js';
import { eventually, isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { cpuOf, startWatching } from '../support/watching.js';

describe.for([
  { isolation: 'posix/cpu,posix/mem', method: /^process-tree$/, controllers: [] },
  {
    isolation: 'cgroups/cpu,cgroups/mem,cgroups/pids',
    method: /^cgroup-v/,
    controllers: ['cpuacct', 'memory', 'pids'],
  },
])('usage under $isolation', ({ isolation, method, controllers }) => {
  test.for([
    ['userSeconds', sh('while :; do :; done')],
    ['systemSeconds', ['dd', 'if=/dev/urandom', 'of=/dev/null', 'bs=1M']],
  ])('%s grows with the work', async ([field, command], context) => {
    needCgroups(context, ...controllers);
    const owner = containerizer({ isolation });
    await owner.launch('job', { command });
    const usageAbove = (seconds) =>
      eventually(async () => {
        const usage = await owner.usage('job');
        return usage.cpu[field] > seconds && usage;
      });
    // Starting the command takes both kinds of time, and much of them in an emulated guest.
    const started = await usageAbove(0.15);
    const usage = await usageAbove(started.cpu[field] + 0.25);
    expect(usage.cpu[field] - started.cpu[field]).toBeGreaterThan(
      (cpuSeconds(usage) - cpuSeconds(started)) / 2,
    );
    expect(usage.method.cpu).toMatch(method);
  });

  test('memory, processes and threads of a tree with an orphan', async (context) => {
    needCgroups(context, ...controllers);
    const owner = containerizer({ isolation });
    const command = actor('fork [ fork [ hold 64 say stay ] ] reap thread [ stay ] stay');
    await firstLine((await owner.launch('job', { command, stdio: 'pipe' })).stdout);
    const usage = await eventually(async () => {
      const now = await owner.usage('job');
      return now.processes === 2 && now.threads === 3 && now;
    });
    expect((usage.memory.rssBytes ?? usage.memory.anonBytes) / MiB).toBeCloseTo(66, -1);
    expect(Math.abs(usage.timestamp - Date.now())).toBeLessThan(5000);
  });

  test('the termination has the final figures', async (context) => {
    needCgroups(context, ...controllers);
    const seconds = isEmulated ? 1 : 0.3;
    const command = actor(`burn ${seconds * 1000}`);
    const owner = containerizer({ isolation });
    const { usage, elapsedSeconds } = await timed(async () =>
      (await owner.launch('job', { command })).wait(),
    );
    expect(cpuSeconds(usage)).toBeGreaterThan(seconds - 0.01);
    expect(cpuSeconds(usage)).toBeLessThan(isEmulated ? elapsedSeconds : 0.33);
  });
});

test('page cache is named apart from the memory of processes', async (context) => {
  needCgroups(context, 'memory');
  const owner = containerizer();
  const command = sh('dd if=/dev/zero of=file bs=64K count=512 2>/dev/null; echo; read end');
  await firstLine((await owner.launch('job', { command, cwd: scratchDirectory(), stdio: 'pipe' })).stdout);
  const { memory } = await eventually(async () => {
    const usage = await owner.usage('job');
    return usage.memory.fileBytes > 31 * MiB && usage;
  });
  expect(memory.currentBytes).toBeGreaterThan(31 * MiB);
  for (const bytes of [memory.anonBytes, memory.rssBytes]) expect(bytes).toBeLessThan(8 * MiB);
});

test('wall time leaves out a slow set-up', async () => {
  const slow = { name: 'slow', isolate: () => sleep(300) };
  const owner = containerizer({ isolators: [slow] });
  const before = performance.now();
  const { wallSeconds } = await (await owner.launch('job', { command: ['true'] })).wait();
  expect(wallSeconds).toBeLessThan((performance.now() - before) / 1000 - 0.29);
});

const ROWS = METRICS.filter(({ sources }) =>
  ['cgroup', 'process', 'network'].some((one) => sources.includes(one)),
);
const valueAt = (usage, path: string) => path.split('.').reduce((part, key) => part?.[key], usage);

test.for([
  ['by default', {}],
  ['without cgroups', { cgroup: false }],
  ['sampled, without cgroups', { cgroup: false }, '10ms'],
  ['under cgroups/cpu', { isolation: 'cgroups/cpu' }],
  ['under posix/mem, without cgroups', { isolation: 'posix/mem', cgroup: false }],
])('%s, every metric is there or has a reason, and never both', async ([, options, interval]) => {
  const owner = containerizer(options);
  await owner.launch('job', { command: SLEEP, interval });
  await owner.launch('job.step', { command: SLEEP });
  const live = [await owner.usage('job'), await owner.usage('job.step')];
  for (const usage of [
    ...live,
    (await owner.destroy('job.step')).usage,
    (await owner.destroy('job')).usage,
  ]) {
    const isWrong = ({ name, part }) =>
      valueAt(usage, name) === undefined
        ? !(usage.unavailable[name] ?? usage.unavailable[part])
        : name in usage.unavailable;
    expect(ROWS.filter(isWrong).map(({ name }) => name)).toEqual([]);
  }
});

test('without cgroups, faults and switches are counted, and those of a nested container stay after its end', async () => {
  const owner = containerizer({ cgroup: false });
  const command = sh('for i in 1 2 3 4 5 6 7 8 9 10; do sleep 0.001; done; echo; read end');
  await firstLine((await owner.launch('job', { command, stdio: 'pipe' })).stdout);
  const before = await owner.usage('job');
  expect(before.scheduler.voluntarySwitches).toBeGreaterThanOrEqual(10);
  // Each `hold` touches 1 MiB, which is too little for a huge page.
  await (await owner.launch('job.step', { command: actor('repeat 64 [ hold 1 ]') })).wait();
  const pages = (64 * MiB) / Number(execFileSync('getconf', ['PAGESIZE']));
  const added = (await owner.usage('job')).faults.minor - before.faults.minor;
  expect(added).toBeGreaterThan(pages);
  expect(added).toBeLessThan(pages + 1000);
  // Switches that were never seen are lost, so the final figures claim none.
  const { usage } = await owner.destroy('job');
  expect([usage.scheduler, usage.unavailable.scheduler]).toEqual([
    undefined,
    expect.stringContaining('exited'),
  ]);
});

test("without cgroups, a monitor gives each container's own processes, and usage adds those nested in it", async () => {
  const owner = containerizer({ cgroup: false });
  const jobs = [];
  for (const id of ['job', 'job.step']) {
    jobs.push(await owner.launch(id, { command: actor('burn 30 say stay'), stdio: 'pipe' }));
    await firstLine(jobs.at(-1).stdout);
  }
  const { nextRow } = startWatching(jobs, { interval: '20ms', metrics: ['cpu', 'pids'] });
  const parent = await nextRow(({ target }) => target.name === 'job');
  const nested = await nextRow(({ target }) => target.name === 'job.step');
  const usage = await owner.usage('job');
  expect([parent.processes, nested.processes, usage.processes]).toEqual([1, 1, 2]);
  expect(cpuOf(usage)).toBeCloseTo(cpuOf(parent) + cpuOf(nested), 2);
});

test('without cgroups, a reason is under the name of each field', async () => {
  const owner = containerizer({ cgroup: false });
  await owner.launch('job', { command: SLEEP });
  const reason = expect.stringContaining('turned off');
  expect((await owner.usage('job')).unavailable).toMatchObject({ 'pressure.cpu.someSeconds': reason });
  expect((await owner.destroy('job')).usage.unavailable).toMatchObject({ 'memory.anonBytes': reason });
});

test('a figure whose isolator was left out says so', async (context) => {
  needCgroups(context, 'memory');
  const owner = containerizer({ isolation: 'cgroups/mem' });
  await owner.launch('job', { command: SLEEP });
  const { unavailable } = await owner.usage('job');
  for (const part of ['cpu', 'io']) expect(unavailable[part]).toContain('isolation option');
  // Where there is no cgroup v2, no isolator could give it.
  const hasV2 = readFileSync('/proc/self/mounts', 'utf8').includes(' cgroup2 ');
  expect(unavailable.pressure).toContain(hasV2 ? 'isolation option' : 'need cgroup v2');
});

test('only the cgroups of the isolators that were chosen are read', async (context) => {
  needCgroups(context, 'cpuacct', 'memory');
  const owner = containerizer({ isolation: 'posix/cpu,cgroups/mem' });
  await owner.launch('job', { command: SLEEP });
  const { method, pressure } = await owner.usage('job');
  const [tree, cgroup] = ['process-tree', expect.stringMatching(/^cgroup-v/)];
  expect(method).toMatchObject({ cpu: tree, pids: tree, io: tree, memory: cgroup, faults: cgroup });
  expect(pressure).toBeUndefined();
});

test('perf is there at once, and then follows the windows', async (context) => {
  need(context, 'perf');
  const owner = containerizer({
    perf: { events: 'cycles,task-clock', duration: '250ms', interval: '500ms' },
  });
  await owner.launch('job', { command: sh('while :; do :; done') });
  const first = await owner.usage('job');
  expect(first.perfWindow.timestamp).toBeGreaterThan(0);
  const later = await eventually(async () => {
    const usage = await owner.usage('job');
    return usage.perfWindow.timestamp > first.perfWindow.timestamp && usage;
  });
  expect(later.perf.task_clock.value).toBeGreaterThan(0);
  expect(later.perf.task_clock.value).toBeLessThan(later.perfWindow.durationSeconds * 1100);
  expect('cycles' in later.perf).toBe(!('perf.cycles' in later.unavailable));
});

test.for([true, false])('monitor follows a container to its end, with cgroup: %s', async (cgroup) => {
  const job = await containerizer({ cgroup }).launch('job', {
    command: actor('burn 300 cue'),
    stdio: 'pipe',
  });
  const ended = [];
  for await (const batch of monitor([job], { interval: '20ms' })) {
    const burnt = [...batch.rows()].some((row) => row.cpu && cpuSeconds(row) > 0.28);
    if (burnt) job.stdin.end();
    ended.push(...batch.ended);
  }
  expect(ended).toMatchObject([{ kind: 'container', name: 'job' }]);
});

test('where the kernel keeps no peak for a cgroup, the sampled one stands in and is named', () => {
  const sampled = { memory: { peakRssBytes: 900 }, method: { rss: 'sampled-rss' } };
  const cgroup = {
    memory: { currentBytes: 500 },
    method: { memory: 'cgroup-v2' },
    unavailable: { 'memory.peakBytes': 'memory.peak does not exist' },
  };
  expect(mergeUsage([sampled, cgroup])).toEqual({
    memory: { currentBytes: 500, peakBytes: 900, peakRssBytes: 900 },
    method: { memory: 'sampled-rss', rss: 'sampled-rss' },
    unavailable: {},
  });
});
