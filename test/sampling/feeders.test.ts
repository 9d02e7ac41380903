// Every way of feeding the registry passes the same tests. Where one cannot know a thing, it must say so.
import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ProcessWatch } from '../../lib/sampling/processes.js';
import { startActor } from '../support/actor.js';
import { countDescriptors, countThreads, eventually, isEmulated, isRoot } from '../support/machine.js';
import { has, need } from '../support/needs.js';
import { CLI, startProcess } from '../support/node-process.js';
import { ownCgroupFor, v2Parent } from '../support/own-cgroups.js';
import { projectRoot, workload } from '../support/programs.js';

const MIB = 2 ** 20;
const ACTOR = workload('actor');
const NEEDS = { bpf: ['bpf-tracing'], perf: ['perf'], polling: [] };
/** The calls to forbid, so that the CLI falls back to each method. */
const FORBIDDEN = { bpf: 'none', perf: 'bpf', polling: 'bpf,perf_event_open' };

const sum = (items, field) => items.reduce((total, item) => total + (item[field] || 0), 0);
const loopOf = (count: number, command: string) =>
  `i=0; while [ $i -lt ${count} ]; do ${command}; i=$((i+1)); done`;

/** The kernel's own total for a process and all that it has reaped. It rounds each of four figures down to 10 ms. */
function kernelTotal(pid: number, { reaped = true } = {}): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'latin1')
    .split(') ')
    .at(-1)
    .split(' ')
    .slice(11, reaped ? 15 : 13);
  return fields.reduce((total, ticks) => total + Number(ticks), 0) / 100;
}

function newCgroup(context) {
  need(context, 'root', 'cgroup:cpuacct');
  const own = has('cgroup:unified') ? v2Parent() : ownCgroupFor('cpuacct').path;
  const cgroup = join(own, `feeders-${randomUUID()}`);
  mkdirSync(join(cgroup, 'inner'), { recursive: true });
  onTestFinished(() => {
    rmdirSync(join(cgroup, 'inner'));
    rmdirSync(cgroup);
  });
  return { own, cgroup };
}

describe.for(Object.keys(NEEDS))('with %s', (method) => {
  const seesAll = method !== 'polling';
  /** Long enough for a reading to see a process, which BPF does not need. */
  const napMs = isEmulated && method !== 'bpf' ? 1500 : 300;

  /** It reads only when asked, unless given an interval. */
  async function watch(context, scope, options = {}) {
    need(context, ...NEEDS[method]);
    const opened = await ProcessWatch.open(scope, { intervalMs: 3_600_000, methods: [method], ...options });
    onTestFinished(() => opened.close());
    expect(opened.method, opened.fallbackReason).toBe(method);
    const [rows, spans] = [new Map(), []];
    const add = (batch) => {
      expect([batch.lostRecords, batch.failure]).toEqual([0, undefined]);
      for (const row of batch.rows) {
        expect(rows.get(row.id)?.endSeconds, 'a row came after its last').toBeUndefined();
        if (row.parentId) expect(rows.has(row.parentId), 'a row came before its parent').toBe(true);
        rows.set(row.id, row);
      }
      for (const span of batch.spans) spans.push(span);
      const all = [...rows.values()];
      const rowOf = (pid) => all.find((row) => row.pid === pid);
      return { rows: all, spans, rowOf, spansOf: (pid) => spans.filter(({ id }) => id === rowOf(pid).id) };
    };
    return { read: async () => add(await opened.read()), close: async () => add(await opened.close()) };
  }

  function startShell(script: string) {
    const shell = startProcess(['sh', '-c', `read go; ${script}; echo done; read stop`]);
    const go = () => shell.child.stdin.write('\n') && shell.printed(/done/);
    return { pid: shell.child.pid, go };
  }

  test('a loop of brief commands: each has its row, or else its CPU time is shown as unseen', async (context) => {
    const count = isEmulated ? 12 : 1000;
    const shell = startShell(loopOf(count, '/bin/true $i'));
    const table = await watch(context, { pid: shell.pid }, { intervalMs: 25 });
    await shell.go();
    const { rows, spans } = await table.close();
    const [root, ...children] = rows;
    const counted = root.cpuSeconds + sum(children, 'cpuSeconds') + sum(spans, 'unseenCpuSeconds');
    expect(counted).toBeGreaterThanOrEqual(kernelTotal(shell.pid) - 1e-6);
    expect(counted).toBeLessThan(kernelTotal(shell.pid) * 1.01 + 0.04);
    for (const row of children) {
      expect(row).toMatchObject({ parentId: root.id, parentPid: shell.pid });
      expect(row.endSeconds).toBeGreaterThanOrEqual(row.startSeconds);
    }
    if (!seesAll) return expect(children.length).toBeLessThanOrEqual(count);

    expect(children).toHaveLength(count);
    children.forEach((row, index) => {
      expect(row.name).toBe('true');
      if (method === 'bpf' || row.argv) expect(row.argv).toEqual(['/bin/true', String(index)]);
      else expect(row.unavailable.argv).toMatch(/ended before/);
    });
    if (method === 'bpf') expect(sum(rows, 'cpuSeconds') / counted).toBeGreaterThan(0.98);
  });

  test("a row has the process's own use, and none of its children's", async (context) => {
    // The actor writes past the page cache, which needs a disk. Without one it holds as much memory instead.
    const hasDisk = has('checkout-on-disk');
    const write = (mebibytes) => (hasDisk ? `write ${path} ${mebibytes}` : `hold ${mebibytes}`);
    const path = join(projectRoot, `build-test/written-${randomUUID()}`);
    onTestFinished(() => rmSync(path, { force: true }));
    const child = `exec hold 50 burn 150 ${write(4)} say cue`;
    const actor = startActor(
      `cue fork [ exec burn 50 fork [ ${child} ] reap ${write(1)} say cue ] reap say stay`,
    );
    const table = await watch(context, { pid: actor.pid });
    const [pids, ownSeconds] = [[], new Map()];
    for (let step = 0; step < 3; step++) {
      actor.cue();
      pids.push(await actor.said());
      ownSeconds.set(pids.at(-1), kernelTotal(pids.at(-1), { reaped: false }));
      await table.read();
    }
    const { rowOf, spansOf } = await table.close();
    const [inner, outer, root] = pids.map(rowOf);
    expect(inner).toMatchObject({ parentId: outer.id, uid: process.getuid(), readBytes: expect.any(Number) });
    expect(inner.argv.join(' ')).toContain(child);
    for (const [row, seconds, held, written] of [
      [inner, 0.15, 54, 4],
      [outer, 0.05, 1, 1],
      [root, 0, 0, 0],
    ]) {
      expect(row.cpuSeconds).toBeGreaterThanOrEqual(seconds);
      // That figure is rounded down, and is from before its exit.
      if (!isEmulated) expect(row.cpuSeconds).toBeLessThan(ownSeconds.get(row.pid) + 0.09);
      expect(row.peakRssBytes / MIB).toBeGreaterThan(held - 0.5);
      expect(row.peakRssBytes / MIB).toBeLessThan(held + 4);
      expect(row.writeBytes / MIB).toBeCloseTo(hasDisk ? written : 0, 0);
    }
    expect(sum(spansOf(inner.pid), 'cpuSeconds')).toBeCloseTo(inner.cpuSeconds, 6);
    expect(inner.atLeast?.includes('peakRssBytes') ?? false).toBe(method !== 'bpf');
  });

  test('an exit status is right, or absent with the reason', async (context) => {
    const shell = startShell(
      `sh -c 'sleep ${napMs / 1000}; exit 7'; sh -c 'sleep ${napMs / 1000}; kill -KILL $$'`,
    );
    const table = await watch(context, { pid: shell.pid }, { intervalMs: 10 });
    await shell.go();
    const { rows } = await table.close();
    const ended = rows.filter(({ parentPid }) => parentPid === shell.pid);
    expect(ended).toHaveLength(2);
    [
      { exitCode: 7, signal: null },
      { exitCode: null, signal: 'SIGKILL' },
    ].forEach((status, index) => {
      if (method === 'bpf' || 'exitCode' in ended[index]) expect(ended[index]).toMatchObject(status);
      else expect(ended[index].unavailable.exitCode).toMatch(/only BPF/);
    });
    expect(Object.keys(rows[0])).not.toContain('endSeconds');
  });

  test.for([
    ['threads come and go', 'repeat 4 [ thread [ burn 25 ] join ] say cue'],
    ['its main thread exits first', 'thread [ nap 50 burn 100 say cue ] end-thread'],
    ['another thread calls exec', 'thread [ burn 50 exec burn 50 say cue ] stay'],
  ])('a process is one row, which its last thread ends, when %s', async ([, steps], context) => {
    const actor = startActor(`cue fork [ ${steps} ] reap say stay`);
    const table = await watch(context, { pid: actor.pid });
    actor.cue();
    const pid = await actor.said();
    const during = await table.read();
    expect(during.rowOf(pid).endSeconds).toBeUndefined();
    expect(during.spansOf(pid).at(-1)).toMatchObject({
      isGone: false,
      rssBytes: expect.toSatisfy((bytes) => bytes > 0),
    });
    actor.cue();
    await actor.said();
    const { rows, rowOf } = await table.close();
    expect(rows).toHaveLength(2);
    expect(rowOf(pid).endSeconds).toBeGreaterThan(rowOf(pid).startSeconds + 0.09);
    expect(rowOf(pid).cpuSeconds).toBeGreaterThan(0.099);
    if (!isEmulated) expect(rowOf(pid).cpuSeconds).toBeLessThan(0.16);
  });

  test.for(['fork', 'vfork'])(
    "a small program's peak is not that of the large one that started it by %s",
    async (how, context) => {
      const actor = startActor(`hold 100 cue ${how} [ exec say cue ] reap say stay`);
      const table = await watch(context, { pid: actor.pid });
      actor.cue();
      const pid = await actor.said();
      await table.read();
      actor.cue();
      await actor.said();
      const { rowOf } = await table.close();
      expect(rowOf(pid).peakRssBytes).toBeLessThan(5 * MIB);
      expect(rowOf(actor.pid).peakRssBytes).toBeGreaterThan(99 * MIB);
    },
  );

  test("a child that never calls exec has its parent's arguments, and the name that it takes", async (context) => {
    const script = `cue fork [ name ${Buffer.from('a) b\n\x1b').toString('hex')} say stay ] stay`;
    const actor = startActor(script);
    const table = await watch(context, { pid: actor.pid });
    actor.cue();
    const pid = await actor.said();
    expect((await table.close()).rowOf(pid)).toMatchObject({
      name: 'a) b\n\x1b',
      argv: [ACTOR, ...script.split(' ')],
    });
  });

  test('empty and long arguments are kept, up to a limit that is marked', async (context) => {
    const shell = startShell(
      `${ACTOR} nap ${napMs} ] '' 'a b' & ${ACTOR} nap ${napMs} ] ${'x'.repeat(20_000)} & wait`,
    );
    const table = await watch(context, { pid: shell.pid }, { intervalMs: 10 });
    await shell.go();
    const [, short, long] = (await table.close()).rows;
    expect([short.argv, short.argvTruncated]).toEqual([
      [ACTOR, 'nap', `${napMs}`, ']', '', 'a b'],
      undefined,
    ]);
    expect([long.argv.join(' ').length, long.argvTruncated]).toEqual([16_384, true]);
  });

  test('forks of a process with a long command line each have all of it', async (context) => {
    const [count, long] = [isEmulated ? 5 : 50, 'x'.repeat(9000)];
    const actor = startActor(`cue repeat ${count} [ fork [ cue ] ] say reap say stay ] ${long}`);
    const table = await watch(context, { pid: actor.pid });
    actor.cue();
    await actor.said();
    await table.read();
    for (let child = 0; child < count; child++) actor.cue();
    await actor.said();
    const { rows } = await table.close();
    expect(rows.map(({ argv, argvTruncated }) => [argv.at(-1), argvTruncated])).toEqual(
      Array(count + 1).fill([long, undefined]),
    );
  });

  test('without arguments, none is read', async (context) => {
    const actor = startActor('cue fork [ exec say stay ] stay');
    const table = await watch(context, { pid: actor.pid }, { arguments: false });
    actor.cue();
    await actor.said();
    const { rows } = await table.close();
    expect(rows.map(({ argv, unavailable }) => argv ?? unavailable.argv)).toEqual(
      Array(2).fill(expect.stringMatching(/left out/)),
    );
  });

  test('an orphan keeps the parent that started it, and its spans follow the one that adopts it', async (context) => {
    const actor = startActor('subreaper cue fork [ fork [ say stay ] cue ] cue say stay');
    const table = await watch(context, { pid: actor.pid });
    actor.cue();
    const orphan = await actor.said();
    const parent = (await table.read()).rowOf(orphan).parentPid;
    actor.cue();
    actor.cue();
    await eventually(() => /\) Z /.test(readFileSync(`/proc/${parent}/stat`, 'latin1')));
    await table.read();
    const { rowOf, spansOf } = await table.read();
    expect(rowOf(orphan).parentId).toBe(rowOf(parent).id);
    expect(spansOf(orphan).at(-1).parentId).toBe(rowOf(actor.pid).id);
    expect(spansOf(parent).at(-1)).toMatchObject({ threads: 0, isGone: false, rssBytes: Number.NaN });
  });

  test('what an older process used before the watch is in its row, and in no span', async (context) => {
    const actor = startActor('fork [ burn 200 say cue burn 100 ] reap say stay');
    const pid = await actor.said();
    const before = kernelTotal(actor.pid) + kernelTotal(pid);
    const table = await watch(context, { pid: actor.pid });
    actor.cue();
    await actor.said();
    const { rowOf, spans } = await table.close();
    expect(rowOf(pid).startSeconds).toBeLessThan(-0.19);
    expect(rowOf(pid).cpuSeconds).toBeGreaterThan(method === 'bpf' ? 0.3 : 0.2);
    const gained = sum(spans, 'cpuSeconds') + sum(spans, 'unseenCpuSeconds');
    expect(gained).toBeGreaterThan(0.079);
    expect(gained).toBeLessThan(isEmulated ? kernelTotal(actor.pid) + 0.04 - before : 0.13);
  });

  test('a cgroup has the processes that are in it or beneath it, for as long as they are', async (context) => {
    const { own, cgroup } = newCgroup(context);
    const actor = startActor('burn 100 say cue fork [ burn 30 say cue ] reap say cue fork [ say stay ] reap');
    const table = await watch(context, { cgroup });
    await actor.said();
    await sleep(30);
    expect((await table.read()).rows).toEqual([]);
    writeFileSync(join(cgroup, 'inner/cgroup.procs'), String(actor.pid));
    expect((await table.read()).spans).toMatchObject([{ cpuSeconds: 0 }]);
    actor.cue();
    const child = await actor.said();
    await table.read();
    actor.cue();
    await actor.said();
    writeFileSync(join(own, 'cgroup.procs'), String(actor.pid));
    for (let reading = 0; reading < 3; reading++) await table.read();
    actor.cue();
    await actor.said();
    const { rows } = await table.close();
    expect(rows.map(({ pid }) => pid)).toEqual([actor.pid, child]);
    expect(rows[0].unavailable.exitCode).toMatch(/left the cgroup/);
  });

  test('what a child uses after it has left the cgroup is not counted when it is reaped', async (context) => {
    const { own, cgroup } = newCgroup(context);
    const actor = startActor('cue fork [ burn 50 say cue burn 100 ] reap say stay');
    writeFileSync(join(cgroup, 'cgroup.procs'), String(actor.pid));
    const table = await watch(context, { cgroup });
    actor.cue();
    const child = await actor.said();
    await table.read();
    writeFileSync(join(own, 'cgroup.procs'), String(child));
    for (let reading = 0; reading < 3; reading++) await table.read();
    actor.cue();
    await actor.said();
    const { spans } = await table.close();
    expect(sum(spans, 'cpuSeconds')).toBeGreaterThan(0.049);
    expect(sum(spans, 'unseenCpuSeconds')).toBe(0);
  });

  test('the host has our processes, old and new', async (context) => {
    if (method === 'perf') need(context, 'root');
    const actor = startActor('say cue fork [ exec burn 50 say cue ] reap say stay');
    await actor.said();
    const table = await watch(context, { host: true });
    actor.cue();
    const pid = await actor.said();
    await table.read();
    actor.cue();
    await actor.said();
    const { rowOf } = await table.close();
    expect(rowOf(actor.pid).parentId).toBe(rowOf(process.pid).id);
    expect(rowOf(pid)).toMatchObject({ parentId: rowOf(actor.pid).id, endSeconds: expect.any(Number) });
    expect(rowOf(pid).argv.slice(0, 3)).toEqual(['exec', 'burn', '50']);
    expect(rowOf(pid).cpuSeconds).toBeGreaterThan(0.049);
  });

  test('closing leaves no descriptor and no thread', async (context) => {
    const actor = startActor('repeat 3 [ fork [ stay ] ] say stay');
    await actor.said();
    await (await watch(context, { pid: actor.pid })).close();
    await sleep(200);
    const [descriptors, threads] = [countDescriptors(), countThreads()];
    for (let round = 0; round < 3; round++) await (await watch(context, { pid: actor.pid })).close();
    await eventually(() => countDescriptors() <= descriptors && countThreads() <= threads);
  });

  function startRun(context, wrapper: string[], command: string[]) {
    need(context, ...NEEDS[method]);
    const forbidding = [workload('forbid-calls'), FORBIDDEN[method]];
    const flags = ['--no-cgroup', '--quiet', '--processes', '--json', '-'];
    const started = startProcess([...wrapper, ...forbidding, ...CLI, 'run', ...flags, '--', ...command]);
    const result = started.ended.then(({ stdout, stderr }) => {
      const parsed = JSON.parse(stdout || stderr);
      expect(parsed.method.processTable).toBe(method);
      return parsed;
    });
    return { ...started, result };
  }

  test('in a pid namespace, pids are its own, and one that is used again is another row', async (context) => {
    need(context, 'pid-namespace');
    const namespace = ['unshare', ...(isRoot ? [] : ['--map-root-user']), '--pid', '--fork', '--mount-proc'];
    const twice = [napMs, napMs + 1].map((nap) => `next-pid 500 fork [ exec nap ${nap} ] reap`).join(' ');
    const { processTable } = await startRun(context, namespace, [ACTOR, ...twice.split(' ')]).result;
    const [first, ...rest] = processTable;
    expect(first.pid).toBeLessThan(100);
    expect(rest.map(({ pid, parentPid, argv }) => [pid, parentPid, argv[2]])).toEqual([
      [500, first.pid, `${napMs}`],
      [500, first.pid, `${napMs + 1}`],
    ]);
  });

  test('a storm that nobody drains says how much was lost, and the totals stay right', async (context) => {
    need(context, 'no:emulation', ...NEEDS[method]);
    const [count, brief] = {
      bpf: [1000, `/bin/true ${'x'.repeat(16_000)}`],
      perf: [5000, '(:)'],
      polling: [1000, '(:)'],
    }[method];
    // It stops this process, and with it the thread that drains the rings.
    const after = 'kill -CONT $PPID; sleep 0.3; echo done; read stop';
    const shell = startShell(`kill -STOP $PPID; ${loopOf(count, brief)}; exec sh -c '${after}'`);
    const opened = await ProcessWatch.open({ pid: shell.pid }, { intervalMs: 25, methods: [method] });
    await shell.go();
    const { rows, spans, lostRecords } = await opened.close();
    const missing = count + 2 - rows.length;
    expect([opened.method, missing > 0]).toEqual([method, true]);
    if (seesAll) expect(lostRecords).toBeGreaterThanOrEqual(missing);
    const unseen = sum(spans, 'unseenCpuSeconds');
    expect(unseen).toBeGreaterThan(0.02);
    expect(sum(rows, 'cpuSeconds') + unseen).toBeGreaterThanOrEqual(kernelTotal(shell.pid) - 1e-6);
    expect(sum(rows, 'cpuSeconds') + unseen).toBeLessThan(kernelTotal(shell.pid) * 1.01 + 0.04);
    // The record of this exec was among those lost.
    expect(rows[0].argv).toEqual(['sh', '-c', after]);
    expect(rows.filter(({ endSeconds }) => endSeconds === undefined)).toEqual([rows[0]]);
  });
});
