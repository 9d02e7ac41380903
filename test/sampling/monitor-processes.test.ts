import { readFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { describe, expect, test } from 'vitest';
import { startActor } from '../support/actor.js';
import { eventually, isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';
import { cpuOf, startWatching } from '../support/watching.js';

const MIB = 2 ** 20;
const neverFalls = (values) => values.every((value, index) => index === 0 || value >= values[index - 1]);

describe('timelines', () => {
  /** Rows at 500 Hz of test/workloads/spikes.c, and the moments that it printed. */
  async function watchSpikes(context, options) {
    need(context, 'no:emulation');
    const spikes = startProcess([workload('spikes')]);
    const { watch, rows, nextRow } = startWatching(
      { pid: spikes.child.pid },
      { interval: '2ms', ...options },
    );
    await nextRow();
    spikes.child.stdin.write('.');
    const [line] = await spikes.printed(/.*\n/);
    await nextRow();
    const marks = line.split(' ').map((text) => Number(BigInt(text) - watch.startedAtMonotonicNs) / 1e9);
    const between = (from, to) => rows.filter(({ timeSeconds }) => timeSeconds > from && timeSeconds < to);
    return { marks, between };
  }

  function expectBurst({ marks: [began, ended, nextWork], between }, secondsOf, slack) {
    const before = between(began - 0.09, began - 0.002).map(secondsOf);
    const after = between(ended + 0.012, nextWork - 0.002).map(secondsOf);
    expect(before.at(-1) - before[0]).toBeLessThan(0.001);
    expect(after.at(-1) - after[0]).toBeLessThan(0.001);
    expect(after[0] - before.at(-1)).toBeGreaterThan(0.0195);
    expect(after[0] - before.at(-1)).toBeLessThan(0.02 + slack);
  }

  test('a 20 ms burst and a 50 ms spike of memory show at the right time and size', async (context) => {
    const timeline = await watchSpikes(context, {});
    expectBurst(timeline, cpuOf, 0.003);
    const [, , growing, whole, going, gone] = timeline.marks;
    const mibBetween = (from, to) => timeline.between(from, to).map(({ memory }) => memory.rssBytes / MIB);
    const base = mibBetween(0, growing - 0.002).at(-1);
    const held = mibBetween(whole + 0.002, going - 0.002);
    expect(held.length).toBeGreaterThan(0);
    for (const mib of held) expect(Math.abs(mib - base - 64)).toBeLessThan(2);
    expect(Math.abs(mibBetween(gone + 0.002, Infinity)[0] - base)).toBeLessThan(2);
  });

  test('task-clock shows the burst too', async (context) => {
    need(context, 'perf');
    const timeline = await watchSpikes(context, { events: 'task-clock' });
    // task-clock also runs while a hypervisor has taken the CPU away.
    const [began, ended] = timeline.marks;
    expectBurst(timeline, ({ perf }) => perf.task_clock.value / 1000, ended - began - 0.017);
  });
});

describe('trees', () => {
  test('1,000 short children a second lose no CPU time, and it never falls', async () => {
    const children = isEmulated ? 60 : 1500;
    const actor = startActor(`cue repeat ${children} [ fork [ burn 0.5 ] reap ] say stay`);
    const { rows, nextRow } = startWatching(
      { pid: actor.pid },
      { interval: '5ms', metrics: ['cpu', 'faults'] },
    );
    actor.cue();
    await actor.said();
    const last = await nextRow();
    const fields = readFileSync(`/proc/${actor.pid}/stat`, 'utf8').split(') ')[1].split(' ').map(Number);
    const kernelSeconds = (fields[11] + fields[12] + fields[13] + fields[14]) / 100;
    expect(cpuOf(last)).toBeGreaterThan(children * 0.0005);
    expect(Math.abs(cpuOf(last) - kernelSeconds)).toBeLessThan(0.041);
    expect(last.faults.minor).toBe(fields[7] + fields[8]);
    expect(neverFalls(rows.map(cpuOf))).toBe(true);
    expect(rows.flatMap((row) => Object.keys(row.unavailable))).toEqual([]);
  });

  test('one that exits gives an end, and the iteration finishes', async () => {
    const actor = startActor('burn 50 say cue');
    await actor.said();
    const { watch, rows, began, ended, finished, nextRow } = startWatching(
      { pid: actor.pid },
      { interval: '10ms' },
    );
    await nextRow();
    actor.cue();
    await finished;
    expect(began).toMatchObject([{ id: 0, kind: 'tree', name: 'actor', pid: actor.pid }]);
    expect(ended).toEqual(began);
    expect(watch.targets).toEqual([]);
    expect(cpuOf(rows.at(-1))).toBeGreaterThan(0.05);
  });

  test.for([[[]], [['task-clock']]])(
    'a root reaped between readings does not show as idle, with events %j',
    async ([events], context) => {
      if (events.length > 0) need(context, 'perf');
      const actor = startActor('say cue burn 50');
      await actor.said();
      const { watch, rows, ended } = startWatching({ pid: actor.pid }, { interval: '1h', events });
      const first = await eventually(() => rows[0]);
      actor.cue();
      await actor.exited;
      watch.remove(first.target);
      await eventually(() => ended.length > 0);
      expect(rows.filter(({ cpu }) => cpu)).toEqual([first]);
      if (events.length === 0) return expect(rows).toHaveLength(1);
      expect(rows[1].perf.task_clock.value).toBeGreaterThan(45);
      expect(rows[1].unavailable['cpu.userSeconds']).toMatch(/had been reaped/);
    },
  );

  test('a zombie ends with its exact CPU time, and no memory', async () => {
    const actor = startActor('fork [ say cue burn 40 ] stay reap');
    const { rows, finished } = startWatching(
      { pid: await actor.said(), descendants: false },
      { interval: '200ms' },
    );
    actor.cue();
    await finished;
    expect(cpuOf(rows.at(-1))).toBeGreaterThan(0.04);
    expect(rows.at(-1).memory).toBeUndefined();
  });

  test('a name follows exec', async () => {
    const shell = startProcess(['sh', '-c', 'read line; exec sleep 100']);
    const { watch, batches, nextRow } = startWatching({ pid: shell.child.pid }, { interval: '30ms' });
    await nextRow();
    expect(watch.targets[0].name).toBe('sh');
    const earlier = batches.length;
    shell.child.stdin.write('\n');
    await eventually(() => watch.targets[0].name === 'sleep');
    expect(batches.slice(earlier).flatMap(({ changed }) => changed)).toEqual(watch.targets);
  });

  test("a launcher's own use is left out", async () => {
    const actor = startActor('hold 32 burn 200 fork [ burn 30 say stay ] stay reap');
    await actor.said();
    const target = { name: 'job', pid: actor.pid, rootIsLauncher: true };
    const row = await startWatching({ target }, { interval: '10ms', metrics: ['cpu', 'pids'] }).nextRow();
    expect(row).toMatchObject({ processes: 1, target: { kind: 'container', name: 'job' } });
    expect(cpuOf(row)).toBeGreaterThan(0.03);
    expect(cpuOf(row)).toBeLessThan(0.15);
  });

  test('events cover descendants old and new, unless the process is watched alone', async (context) => {
    need(context, 'perf');
    const actor = startActor('fork [ say cue burn 40 fork [ burn 40 ] reap say stay ] stay reap');
    const child = await actor.said();
    const targets = [{ pid: actor.pid }, { pid: child, descendants: false }];
    const { watch, nextRow } = startWatching(targets, { interval: '10ms', events: ['task-clock'] });
    const rowsNow = () => Promise.all(watch.targets.map((target) => nextRow((row) => row.target === target)));
    await rowsNow();
    actor.cue();
    await actor.said();
    const [tree, alone] = (await rowsNow()).map(({ perf }) => perf.task_clock);
    expect(alone).toMatchObject({ unit: 'ms', coverage: 1 });
    expect(alone.value).toBeGreaterThan(39);
    expect(tree.value - alone.value).toBeGreaterThan(39);
  });

  test('two processes on one CPU each wait while the other runs', async (context) => {
    need(context, 'program:taskset', 'schedstat');
    const cpu = readFileSync('/proc/self/status', 'utf8').match(/^Cpus_allowed_list:\s+(\d+)/m)[1];
    const script = 'fork [ burn 200 say stay ] burn 200 say stay reap'.split(' ');
    const pair = startProcess(['taskset', '-c', cpu, workload('actor'), ...script]);
    await pair.printed(/\n.*\n/);
    const row = await startWatching(
      { pid: pair.child.pid },
      { interval: '10ms', metrics: ['scheduler'] },
    ).nextRow();
    pair.child.stdin.end();
    expect(row.scheduler.waitSeconds).toBeGreaterThan(0.25);
    expect(row.scheduler.involuntarySwitches).toBeGreaterThan(4);
  });
});

test('the host', async () => {
  const metrics = ['cpu', 'memory', 'pids', 'faults'];
  const { nextRow } = startWatching({ host: true }, { interval: '10ms', metrics });
  const before = await nextRow();
  const actor = startActor('burn 200 hold 1 say stay');
  await actor.said();
  const after = await nextRow();
  expect(cpuOf(after) - cpuOf(before)).toBeGreaterThan(0.1);
  expect(cpuOf(after) - cpuOf(before)).toBeLessThan(
    (after.timeSeconds - before.timeSeconds + 0.1) * cpus().length,
  );
  expect(after.faults.minor - before.faults.minor).toBeGreaterThan(255);
  expect(after.memory.currentBytes).toBeGreaterThan(process.memoryUsage.rss() / 2);
  expect(after.memory.currentBytes).toBeLessThan(totalmem());
  expect(after.threads).toBeGreaterThan(after.processes);
  expect(after.unavailable).toEqual({ 'memory.rssBytes': expect.stringMatching(/whole host/) });
});

describe('restrictions', () => {
  async function inChild(wrapper, body) {
    const prelude = `
      import { spawn } from 'node:child_process';
      import { once } from 'node:events';
      import * as fs from 'node:fs';
      const actor = spawn(${JSON.stringify(workload('actor'))}, process.env.SCRIPT.split(' '));
      await once(actor.stdout, 'data');
      async function lastRows(targets, options) {
        const rows = new Map();
        const watch = isometer.monitor(targets, { interval: '50ms', ...options });
        for await (const batch of watch) {
          for (const row of batch.rows()) if (row.tick > 2) rows.set(row.target, row);
          if (rows.size === watch.targets.length) return { rows: [...rows.values()], open: fs.readdirSync('/proc/self/fd').length };
        }
      }
      console.log(JSON.stringify(await (async () => { ${body} })()));
      actor.stdin.end();`;
    const { stdout, stderr } = await startProcess([...wrapper, ...nodeProgram(prelude)]).ended;
    expect(stderr).toBe('');
    return JSON.parse(stdout);
  }

  test('with 256 descriptors, a large tree and each of its processes are still measured', async () => {
    const children = isEmulated ? 150 : 1000;
    const { rows, open } = await inChild(
      [
        'env',
        `SCRIPT=repeat ${children} [ fork [ stay ] ] say stay reap`,
        'sh',
        '-c',
        'ulimit -n 256 && exec "$@"',
        'sh',
      ],
      `const pids = fs.readFileSync('/proc/' + actor.pid + '/task/' + actor.pid + '/children', 'utf8').trim().split(' ');
       const each = pids.map((pid) => ({ pid: Number(pid), descendants: false }));
       return lastRows([{ pid: actor.pid }, ...each], { metrics: ['cpu', 'pids'], deadline: '1m' });`,
    );
    expect(rows.find(({ target }) => target.kind === 'tree').processes).toBe(children + 1);
    expect(rows.filter(({ processes }) => processes === 1)).toHaveLength(children);
    expect(open).toBeLessThan(128);
  });

  test("another user's process has CPU time, and reasons for the rest", async (context) => {
    need(context, 'root');
    const { rows } = await inChild(
      ['env', 'SCRIPT=burn 50 say stay'],
      `await isometer.usage(process.pid);
       process.setuid(65534);
       return lastRows({ pid: actor.pid }, { metrics: ['cpu', 'io'], events: 'task-clock' });`,
    );
    expect(cpuOf(rows[0])).toBeGreaterThan(0.05);
    expect(Object.keys(rows[0].unavailable)).toEqual(['io.readBytes', 'io.writeBytes', 'perf.task_clock']);
    expect(rows[0].unavailable['io.readBytes']).toMatch(/not allowed to read/);
  });

  test('hidepid is a clear error', async (context) => {
    const mount = 'mount -t proc -o hidepid=2,gid=12345 proc /proc && exec "$@"';
    const wrapper = ['unshare', '--pid', '--fork', '--mount', 'sh', '-c', mount, 'sh'];
    need(context, 'hidepid');
    const code = await inChild(
      ['env', 'SCRIPT=say stay', ...wrapper],
      `await isometer.usage(process.pid);
       process.setuid(65534);
       return lastRows({ pid: actor.pid }).catch((error) => error.code);`,
    );
    expect(code).toBe('PROCESS_UNREADABLE');
  });
});
