import { spawnSync } from 'node:child_process';
import { chmodSync, chownSync, copyFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { run } from '../../lib/index.js';
import {
  actor,
  cpuSeconds,
  MiB,
  needCgroups,
  onOneEmulatedCpu,
  scratchDirectory,
  sh,
  timed,
} from '../support/containers.js';
import { isEmulated } from '../support/machine.js';
import { has, need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';

function expectNear(value: number, truth: number, tolerance: number) {
  expect(value).toBeGreaterThanOrEqual(truth * (1 - tolerance));
  expect(value).toBeLessThanOrEqual(truth * (1 + tolerance));
}

/** The processes around the burner use CPU too. Under emulation, only the time that has passed bounds how much. */
function expectCpu(result, truth: number, slack = 0.03 * truth) {
  expect(cpuSeconds(result)).toBeGreaterThanOrEqual(truth - slack);
  expect(cpuSeconds(result)).toBeLessThanOrEqual(isEmulated ? result.elapsedSeconds : truth + slack);
}

describe.for([
  { name: 'with cgroups', cgroup: true },
  { name: 'without cgroups', cgroup: false },
])('run $name', ({ cgroup }) => {
  const measure = (context, command, options = {}) => {
    if (cgroup) needCgroups(context, 'cpuacct');
    return run(command, { cgroup, stdio: 'pipe', ...options });
  };
  const measureCpu = (context, command) => timed(() => measure(context, onOneEmulatedCpu(command)));

  test('counts a detached grandchild', async (context) => {
    // The pipe to cat keeps the shell until the grandchild, which it cannot wait for, is done.
    const result = await measureCpu(context, sh('(setsid "$0" 1000 &) | cat', workload('burn')));
    expectCpu(result, 1);
    expect(result.method.cpu).toMatch(cgroup ? /^cgroup-v[12]$/ : /^(rusage|task-clock)$/);
  });

  test('counts 100 short children', async (context) => {
    // `times` is the shell's own account of itself and its children, in ticks.
    const script = 'i=0; while [ $i -lt 100 ]; do "$0" 10; i=$((i+1)); done; times';
    const result = await measureCpu(context, sh(script, workload('burn')));
    const byShell = [...result.stdout.matchAll(/0m([\d.]+)s/g)].reduce(
      (sum, [, seconds]) => sum + Number(seconds),
      0,
    );
    expect(cpuSeconds(result)).toBeGreaterThanOrEqual(1);
    expectCpu(result, byShell, 0.03 + 0.03 * byShell);
  });

  test('counts children that nobody waits for', async (context) => {
    if (!cgroup) need(context, 'perf');
    const result = await measureCpu(context, actor('no-zombies fork [ burn 1000 ] reap'));
    // The task clock also runs while the hypervisor steals the CPU.
    expectCpu(result, 1, cgroup ? 0.03 : Math.max(result.wallSeconds - 1, 0) + 0.03);
    if (!cgroup) expect(result.method.cpu).toBe('task-clock');
  });

  test('counts what is left running, then kills it', async (context) => {
    const [program] = actor('stay');
    const result = await measure(context, sh('("$0" burn 300 say burn 60000 &) | head -n 1', program));
    expect(result.leftoverProcesses).toBe(1);
    expect(cpuSeconds(result)).toBeGreaterThan(0.3);
    expect(() => process.kill(Number(result.stdout), 0)).toThrow('ESRCH');
  });

  test('sums the peak memory of processes that hold it at once', async (context) => {
    const script =
      'sleep 600 | "$0" repeat 4 [ fork [ hold 100 say stay ] ] stay | { head -n 4; sleep 0.5; kill $$; }';
    const { memory, method } = await measure(context, sh(script, workload('actor')));
    expectNear(memory.peakBytes, 400 * MiB, 0.05);
    expectNear(memory.peakRssBytes, 400 * MiB, 0.05);
    expect(method.memory).toMatch(cgroup && has('cgroup:memory') ? /^cgroup-v[12]$/ : /^sampled-rss$/);
  });

  test('sees the peak of one process between samples', async (context) => {
    const { memory } = await measure(context, actor('hold 100'), { interval: '1h' });
    expectNear(memory.peakRssBytes, 100 * MiB, 0.05);
  });

  test("neither charges the caller's memory to the workload, nor forks it", async (context) => {
    if (cgroup) needCgroups(context, 'cpuacct');
    const { stdout, stderr } = await startProcess(
      nodeProgram(`
        const ballast = Buffer.alloc(${isEmulated ? 2e8 : 1e9}, 1);
        const { memory } = await isometer.run(['true'], { cgroup: ${cgroup} });
        const before = process.resourceUsage().minorPageFault;
        for (let at = 0; at < ballast.length; at += 2 ** 21) ballast[at] = 2;
        const faults = process.resourceUsage().minorPageFault - before;
        console.log(JSON.stringify({ ...memory, faults, held: process.memoryUsage.rss() >= ballast.length }));`),
    ).ended;
    expect(stderr).toBe('');
    const { peakBytes, peakRssBytes, faults, held } = JSON.parse(stdout);
    expect(held).toBe(true);
    // A fork takes time for each of the caller's pages, and leaves each to fault at its next write.
    expect(faults).toBeLessThan(isEmulated ? 80 : 240);
    for (const bytes of [peakBytes, peakRssBytes]) expectNear(bytes, 4 * MiB, 0.99);
  });

  test('counts page faults as perf stat does', async (context) => {
    need(context, 'perf', 'perf-stat');
    const command = [workload('known-events'), '50000', '0'];
    const peer = spawnSync('perf', ['stat', '-x,', '-e', 'page-faults', ...command], { encoding: 'utf8' });
    const result = await measure(context, command);
    expectNear(result.perf.page_faults.value, Number.parseInt(peer.stderr, 10), 0.01);
    expectNear(result.perf.page_faults.value, 50_000, 0.01);
  });

  test('counts a tracepoint exactly', async (context) => {
    need(context, 'tracepoints');
    const events = 'syscalls:sys_enter_getppid';
    const result = await measure(context, [workload('known-events'), '0', '10000'], { events });
    expect(result.perf[events].value).toBe(10_000);
  });

  test('counts writes that are still in the page cache, and direct reads', async (context) => {
    const cwd = scratchDirectory();
    need(context, 'tmp-on-disk');
    const written = await measure(context, sh('dd if=/dev/zero of=file bs=1M count=32'), { cwd });
    expectNear(written.io.writeBytes, 32 * MiB, 0.05);
    expect(written.memory.peakRssBytes).toBeLessThan(16 * MiB);
    const read = await measure(context, sh('dd if=file of=/dev/null bs=1M iflag=direct'), { cwd });
    expectNear(read.io.readBytes, 32 * MiB, 0.05);
  });

  test.for([
    ['brackets', Buffer.from('a) b (c')],
    ['a newline', Buffer.from('a\nb 1 2 3')],
    ['invalid UTF-8', Buffer.from([0x61, 0xff, 0xe8, 0xa1])],
  ])('measures a process whose name has %s', async ([, name], context) => {
    const steps = `name ${name.toString('hex')} repeat 2 [ fork [ hold 50 burn 400 ] ] reap`;
    // Under emulation, one child could otherwise end before the other has touched all its memory.
    const result = await measure(context, actor(isEmulated ? steps.replace('400', '400 nap 800') : steps));
    const plain = await measure(context, actor(steps.replace(/name \w+/, 'name 61')));
    // What touching memory costs varies from run to run, so the plain twin gives only a loose upper bound.
    expect(cpuSeconds(result)).toBeGreaterThan(0.8);
    expect(cpuSeconds(result)).toBeLessThan(cpuSeconds(plain) * 2);
    expectNear(result.memory.peakRssBytes, 103 * MiB, 0.05);
  });

  test('leaves our own set-up out of the CPU time', async (context) => {
    // cgroup v1 charges part of the set-up to the cgroup.
    if (cgroup) needCgroups(context, 'unified');
    // One thread cannot use more CPU time than the wall time from its exec to its exit.
    const results = [];
    while (results.length < 15) results.push(await measure(context, ['true'], { events: [] }));
    const within = results.filter((result) => cpuSeconds(result) <= result.wallSeconds);
    expect(within.length).toBeGreaterThan(10);
  });

  test('times the command alone', async (context) => {
    const before = performance.now();
    const { wallSeconds } = await measure(context, ['sleep', '0.3']);
    expect(wallSeconds).toBeGreaterThan(0.3);
    expect(wallSeconds).toBeLessThan((performance.now() - before) / 1000);
  });

  test('goes on where perf_event_open is forbidden', async (context) => {
    if (cgroup) needCgroups(context, 'cpuacct');
    const seconds = isEmulated ? 1.5 : 0.2;
    const program = nodeProgram(`
      const started = performance.now();
      const result = await isometer.run(${JSON.stringify(actor(`burn ${seconds * 1000}`))}, { cgroup: ${cgroup} });
      console.log(JSON.stringify({ ...result, elapsedSeconds: (performance.now() - started) / 1000 }));`);
    const result = JSON.parse((await startProcess([workload('forbid-perf'), '1', ...program]).ended).stdout);
    expectCpu(result, seconds, 0.012);
    expect(result.perf).toEqual({});
    expect(result.unavailable['perf.task_clock']).toMatch(/perf_event/);
  });
});

test('counters that a set-user-ID program stopped are absent, not 0', async (context) => {
  need(context, 'setuid', 'perf');
  const program = `${scratchDirectory()}/actor`;
  copyFileSync(workload('actor'), program);
  chownSync(program, 65534, 65534);
  chmodSync(program, 0o4755);
  const events = ['task-clock', 'page-faults'];
  const plain = await run(actor('burn 300'), { events });
  expect(plain.perf.task_clock.value).toBeGreaterThan(250);
  const result = await run([program, 'burn', '300'], { events });
  expect(cpuSeconds(result)).toBeGreaterThan(0.29);
  expect(result.perf).toEqual({});
  expect(result.unavailable['perf.page_faults']).toContain('set-user-ID');
});
