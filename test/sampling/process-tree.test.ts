import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildSync } from 'esbuild';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { usage as usageOf } from '../../lib/index.js';
import { startActor } from '../support/actor.js';
import { countDescriptors, eventually, isEmulated, isRoot } from '../support/machine.js';
import { need } from '../support/needs.js';
import { projectRoot, workload } from '../support/programs.js';
import { openTree } from '../support/tree-probe.js';

const MIB = 2 ** 20;
const cpuOf = ({ cpu }) => cpu.userSeconds + cpu.systemSeconds;
const isGone = (pid) => !existsSync(`/proc/${pid}`);
const isZombie = (pid) => /\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'));

function follow(pid, options?) {
  const tree = openTree(pid, options);
  onTestFinished(() => tree.close());
  return tree;
}

/** The kernel rounds reaped time down by under 20 ms, and starting processes costs a little more. */
function expectCpu(usage, seconds, { over = 0.05 } = {}) {
  expect(cpuOf(usage)).toBeGreaterThan(seconds - 0.021);
  if (!isEmulated) expect(cpuOf(usage)).toBeLessThan(seconds + over);
}

/** Runs `body`, with openTree in scope, in a Node of its own under `wrapper`, and gives what it returns. */
function inChild(wrapper: string[], body: string) {
  const outfile = join(projectRoot, `build-test/process-tree-${process.pid}.mjs`);
  const contents = `
    import { spawn } from 'node:child_process';
    import { once } from 'node:events';
    import * as fs from 'node:fs';
    import { ProcessWatch } from './lib/sampling/processes.ts';
    import { openTree } from './test/support/tree-probe.ts';
    const actor = (script) => spawn(${JSON.stringify(workload('actor'))}, script.split(' '));
    console.log(JSON.stringify(await (async () => { ${body} })()));`;
  buildSync({
    stdin: { contents, resolveDir: projectRoot },
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    outfile,
  });
  onTestFinished(() => rmSync(outfile));
  const [program, ...args] = [...wrapper, process.execPath, outfile];
  return JSON.parse(execFileSync(program, args, { encoding: 'utf8' }));
}

describe('what is summed', () => {
  test('children of any thread, and their children', async () => {
    const actor = startActor(
      'thread [ fork [ burn 100 fork [ burn 100 say stay ] stay ] stay ] burn 100 say stay',
    );
    await actor.said();
    await actor.said();
    const usage = await follow(actor.pid).read();
    expect(usage).toMatchObject({ processes: 3, threads: 4, method: { cpu: 'process-tree' } });
    expectCpu(usage, 0.3);
  });

  test('resident memory', async () => {
    const actor = startActor('repeat 3 [ fork [ hold 40 say stay ] ] stay');
    for (let child = 0; child < 3; child++) await actor.said();
    const { memory } = await follow(actor.pid).read();
    expect(memory.rssBytes / MIB).toBeGreaterThan(117);
    expect(memory.rssBytes / MIB).toBeLessThan(128);
  });

  test('writes to storage, by a child that has been reaped', async (context) => {
    const path = join(projectRoot, `build-test/written-${process.pid}`);
    onTestFinished(() => rmSync(path, { force: true }));
    need(context, 'checkout-on-disk');
    const actor = startActor(`fork [ write ${path} 8 ] reap say stay`);
    await actor.said();
    const { io } = await follow(actor.pid).read();
    expect(io.writeBytes / MIB).toBeCloseTo(8, 0);
  });

  test('only the parts asked for', async () => {
    const usage = await follow(process.pid, { parts: ['memory'] }).read();
    expect(Object.keys(usage).sort()).toEqual(['memory', 'method', 'processes', 'threads', 'unavailable']);
  });

  test.for([
    ['parentheses', Buffer.from('a) b (c')],
    ['a forged state', Buffer.from('a) Z 1 2 3 (')],
    ['a newline', Buffer.from('a\nb\n')],
    ['invalid UTF-8', Buffer.from([0x61, 0xe8, 0xa1])],
  ])('a name with %s', async ([, name]) => {
    const actor = startActor(`name ${name.toString('hex')} fork [ burn 60 hold 20 say stay ] stay`);
    await actor.said();
    const usage = await follow(actor.pid).read();
    expect(usage.processes).toBe(2);
    expect(usage.memory.rssBytes / MIB).toBeGreaterThan(19);
    expectCpu(usage, 0.06, { over: 0.2 });
  });

  test('a zombie adds CPU time, and neither memory nor a process', async () => {
    const actor = startActor('fork [ hold 20 burn 100 say ] stay');
    const child = await actor.said();
    await eventually(() => isZombie(child));
    const usage = await follow(actor.pid).read();
    expect(usage).toMatchObject({ processes: 1, threads: 1 });
    expect(usage.memory.rssBytes).toBeLessThan(5 * MIB);
    expectCpu(usage, 0.1, { over: 0.2 });

    const alone = await follow(child).read();
    expect(alone.processes).toBe(0);
    expect(alone.memory).toBeUndefined();
    expect(alone.unavailable.memory).toMatch(/has exited/);
  });

  test('a process whose main thread has ended is alive', async () => {
    const actor = startActor('hold 20 thread [ stay ] end-thread');
    await eventually(() => isZombie(actor.pid));
    const usage = await follow(actor.pid).read();
    expect(usage).toMatchObject({ processes: 1, threads: 1 });
    expect(usage.memory.rssBytes / MIB).toBeGreaterThan(19);
  });

  test('a launcher counts only for what it has reaped or adopted', async () => {
    const actor = startActor(`subreaper hold 30 burn 200 fork [ fork [ burn 100 ] ] reap
      fork [ fork [ burn 100 say cue ] ] reap say stay`);
    const tree = follow(actor.pid, { rootIsLauncher: true });
    await actor.said();
    await eventually(async () => (await tree.read()).processes === 1);
    actor.cue();
    await actor.said();
    const usage = await tree.read();
    expect(usage).toMatchObject({ processes: 0, threads: 0, io: { writeBytes: 0 } });
    expectCpu(usage, 0.2, { over: 0.08 });
  });
});

describe.for(['polling', 'BPF'])('CPU time is kept, and counted once, with %s', (method) => {
  beforeEach((context) => need(context, ...(method === 'BPF' ? ['bpf-tracing'] : [])));
  const open = (pid) =>
    follow(pid, {
      parts: ['cpu', 'memory', 'io', 'faults'],
      bpfFromProcesses: method === 'BPF' ? 0 : undefined,
    });

  /** Reads until `done`, checking that neither user nor system time ever falls, and gives the last reading. */
  async function watch(tree, done: Promise<unknown>, pauseMs = 0) {
    let finished = false;
    void done.finally(() => (finished = true));
    let last = await tree.read();
    for (let isLast = false; !isLast; ) {
      if (pauseMs) await sleep(pauseMs);
      isLast = finished;
      const usage = await tree.read();
      expect(usage.cpu.userSeconds).toBeGreaterThanOrEqual(last.cpu.userSeconds);
      expect(usage.cpu.systemSeconds).toBeGreaterThanOrEqual(last.cpu.systemSeconds);
      last = usage;
    }
    return last;
  }

  /** The kernel's own total, once the root has reaped everything. */
  function kernelTotal(pid) {
    const fields = readFileSync(`/proc/${pid}/stat`, 'latin1').split(' ').slice(13, 17);
    return fields.reduce((sum, ticks) => sum + Number(ticks), 0) / 100;
  }

  test.for([0, 25])('while short children and orphans come and go, read every %d ms', async (pauseMs) => {
    const rounds = isEmulated ? 15 : 150;
    const actor = startActor(
      `subreaper repeat ${rounds} [ fork [ burn 1 fork [ burn 2 ] ] fork [ fork [ burn 1 ] reap ] reap ] say stay`,
    );
    const tree = open(actor.pid);
    const usage = await watch(tree, actor.said(), pauseMs);
    expect(cpuOf(usage)).toBeGreaterThan(rounds * 0.004 - 0.02);
    expect(cpuOf(usage)).toBeGreaterThanOrEqual(kernelTotal(actor.pid) - 1e-6);
    expect(cpuOf(usage)).toBeLessThan(kernelTotal(actor.pid) + 0.04);
    // Faults are not rounded, so one that was missed or counted twice shows.
    const kernelFaults = () =>
      readFileSync(`/proc/${actor.pid}/stat`, 'latin1').split(' ').slice(9, 11).map(Number);
    await expect
      .poll(async () => (await tree.read()).faults.minor - kernelFaults().reduce((a, b) => a + b), {
        timeout: 10_000,
      })
      .toBe(0);
  });

  test('a descendant that is reparented out stays followed, and its time outlives it', async () => {
    const actor = startActor(
      `fork [ fork [ burn 100 say stay ] cue ] reap say cue fork [ burn 100 ] reap say stay`,
    );
    const tree = open(actor.pid);
    const orphan = await actor.said();
    expect((await tree.read()).processes).toBe(3);
    actor.cue();
    await actor.said();
    expect((await tree.read()).processes).toBe(2);
    process.kill(orphan, 'SIGKILL');
    await eventually(async () => (await tree.read()).processes === 1);
    actor.cue();
    await actor.said();
    expectCpu(await tree.read(), 0.2);
  });

  test('a child that nobody waits for does not hide those reaped later', async () => {
    const actor = startActor(`fork [ no-zombies fork [ burn 200 say cue ] reap ] reap say
      cue fork [ burn 150 ] reap say stay`);
    const tree = open(actor.pid);
    const child = await actor.said();
    expectCpu(await tree.read(), 0.2);
    actor.cue();
    await actor.said();
    expect(isGone(child)).toBe(true);
    expectCpu(await tree.read(), 0.2);
    actor.cue();
    await actor.said();
    expectCpu(await tree.read(), 0.34);
  });

  test('an orphan that was never seen is found through the session', async () => {
    const actor = startActor('fork [ fork [ burn 100 say stay ] ] reap say stay', { detached: true });
    await actor.said();
    await actor.said();
    const usage = await open(actor.pid).read();
    expect(usage.processes).toBe(2);
    expectCpu(usage, 0.1);
  });

  test('a sleeping subreaper gains an orphan', async () => {
    const actor = startActor('subreaper fork [ say cue fork [ fork [ stay ] ] reap say stay ] stay');
    const tree = open(actor.pid);
    await actor.said();
    await sleep(50);
    expect((await tree.read()).processes).toBe(2);
    actor.cue();
    await actor.said();
    await sleep(50);
    expect((await tree.read()).processes).toBe(3);
  });

  test('so does one with so many children that they are not listed at each reading', async () => {
    const sleepers = isEmulated ? 100 : 400;
    const rounds = 8;
    const actor = startActor(`subreaper repeat ${sleepers} [ fork [ stay ] ]
      fork [ repeat ${rounds} [ say cue fork [ fork [ stay ] ] reap ] say stay ] stay`);
    const tree = open(actor.pid);
    for (let orphans = 0; orphans <= rounds; orphans++) {
      await actor.said();
      await sleep(25);
      expect((await tree.read()).processes).toBe(2 + sleepers + orphans);
      actor.cue();
    }
  });
});

describe('identity and errors', () => {
  test('a root that is missing, or that has ended', async () => {
    await expect(follow(2 ** 31 - 1).read()).rejects.toMatchObject({ code: 'NO_SUCH_PROCESS' });
    const actor = startActor('stay');
    const tree = follow(actor.pid);
    await tree.read();
    await actor.stop();
    await expect(tree.read()).rejects.toMatchObject({ code: 'NO_SUCH_PROCESS' });
  });

  test.for([0, -1, 1.5, Number.NaN, 2 ** 32 + 1, '1'])('%s is not a pid', (pid) => {
    return expect(usageOf(pid)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  });

  test('a stranger that takes the pid of a member that was never read is not taken for it', (context) => {
    need(context, 'pid-namespace', 'perf');
    const rows = inChild(
      ['unshare', ...(isRoot ? [] : ['--map-root-user']), '--pid', '--fork', '--mount-proc'],
      `const root = actor('cue next-pid 500 fork [ ] reap nap 30 say stay');
      const watch = await ProcessWatch.open({ pid: root.pid }, { intervalMs: 1e6, methods: ['perf'] });
      root.stdin.write('.');
      await once(root.stdout, 'data');
      const stranger = actor('next-pid 500 fork [ name 78 say stay ] reap');
      const [said] = await once(stranger.stdout, 'data');
      const { rows } = await watch.close();
      for (const { stdin } of [root, stranger]) stdin.end();
      return [Number(said), rows[1]];`,
    );
    expect(rows).toMatchObject([500, { pid: 500, name: 'actor', endSeconds: expect.any(Number) }]);
  });

  test('a reused pid is not taken for the old process', (context) => {
    const namespace = ['unshare', ...(isRoot ? [] : ['--map-root-user']), '--pid', '--fork', '--mount-proc'];
    need(context, 'pid-namespace');
    const result = inChild(
      namespace,
      `const withPid = (pid, script) => {
         fs.writeFileSync('/proc/sys/kernel/ns_last_pid', String(pid - 1));
         return actor(script);
       };
       const said = async (child) => Number((await once(child.stdout, 'data'))[0]);
       const first = withPid(500, 'stay');
       const unread = openTree(500);
       first.kill();
       await once(first, 'exit');
       const second = withPid(500, 'stay');
       const rootError = await unread.read().catch((error) => error.code);

       const parent = withPid(600, 'fork [ say cue ] reap say stay');
       const child = await said(parent);
       const tree = openTree(600);
       const before = (await tree.read()).processes;
       parent.stdin.write('.');
       await said(parent);
       const stranger = withPid(child, 'burn 20 say stay');
       await said(stranger);
       const after = (await tree.read()).processes;
       for (const running of [second, parent, stranger]) running.kill();
       return { reused: [second.pid === 500, stranger.pid === child], rootError, before, after };`,
    );
    expect(result).toEqual({ reused: [true, true], rootError: 'NO_SUCH_PROCESS', before: 2, after: 1 });
  });

  test("another user's process has CPU time and memory, and a reason for its I/O", (context) => {
    need(context, 'root');
    const usage = inChild(
      [],
      `const other = actor('burn 50 say stay');
       await once(other.stdout, 'data');
       const tree = openTree(other.pid);
       process.setuid(65534);
       return tree.read().finally(() => other.stdin.end());`,
    );
    expectCpu(usage, 0.05);
    expect(usage.memory.rssBytes).toBeGreaterThan(0);
    expect(usage.io).toBeUndefined();
    expect(usage.unavailable.io).toMatch(/not allowed to read/);
  });

  test('hidepid gives an error for a root and absent values for a descendant', (context) => {
    const mount = 'mount -t proc -o hidepid=2,gid=12345 proc /proc && exec "$@"';
    const wrapper = ['unshare', '--pid', '--fork', '--mount', 'sh', '-c', mount, 'sh'];
    need(context, 'hidepid');
    const { code, usage } = inChild(
      wrapper,
      `const other = actor('say stay');
       await once(other.stdout, 'data');
       const own = openTree(process.pid);
       process.setuid(65534);
       const code = await openTree(other.pid).read().catch((error) => error.code);
       return { code, usage: await own.read().finally(() => other.stdin.end()) };`,
    );
    expect(code).toBe('PROCESS_UNREADABLE');
    expect(usage.processes).toBeUndefined();
    expect(usage.unavailable.cpu).toMatch(/not allowed to read/);
  });
});

describe('descriptors', () => {
  test('close frees them all, and later reads are refused', async () => {
    const actor = startActor('repeat 5 [ fork [ stay ] ] say stay');
    await actor.said();
    const before = countDescriptors();
    const tree = follow(actor.pid);
    await Promise.all([tree.read(), tree.read(), tree.read()]);
    expect(countDescriptors()).toBeGreaterThan(before);
    tree.close();
    expect(countDescriptors()).toBe(before);
    await expect(tree.read()).rejects.toMatchObject({ code: 'CLOSED' });
  });

  test('a large tree is measured under a low limit, and leaves most of it free', () => {
    const children = isEmulated ? 150 : 1000;
    const result = inChild(
      ['sh', '-c', 'ulimit -n 256 && exec "$@"', 'sh'],
      `const root = actor('repeat ${children} [ fork [ stay ] ] say stay reap');
       await once(root.stdout, 'data');
       const tree = openTree(root.pid);
       const counts = [(await tree.read()).processes, (await tree.read()).processes];
       const open = fs.readdirSync('/proc/self/fd').length;
       root.stdin.end();
       return { counts, open };`,
    );
    expect(result.counts).toEqual([children + 1, children + 1]);
    expect(result.open).toBeLessThan(128);
  });
});
