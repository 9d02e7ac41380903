import { execFileSync } from 'node:child_process';
import {
  closeSync,
  constants,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { monitor } from '../../lib/sampling/monitor.js';
import { startActor } from '../support/actor.js';
import { countDescriptors, countThreads, eventually, isEmulated } from '../support/machine.js';
import { LIBRARY, nodeProgram, startProcess } from '../support/node-process.js';
import { startWatching } from '../support/watching.js';

const SELF = { pid: process.pid, descendants: false };
const block = (milliseconds) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);

async function drain(watch) {
  const batches = [];
  for await (const batch of watch) batches.push(batch);
  return { batches, ticks: batches.flatMap((batch) => [...batch.ticks]) };
}

/** Directories that stand in for cgroups. A read of one that `hangs` blocks, on a FIFO, until it is released. */
function fakeCgroups() {
  const hierarchy = mkdtempSync(join(tmpdir(), 'isometer-'));
  onTestFinished(() => rmSync(hierarchy, { recursive: true }));
  return (name: string, { hangs = false } = {}) => {
    const cgroup = { path: join(hierarchy, name), version: 2, hierarchy };
    const file = join(cgroup.path, 'cpu.stat');
    const write = () => writeFileSync(file, 'user_usec 3000000\nsystem_usec 0\n');
    mkdirSync(cgroup.path);
    if (hangs) execFileSync('mkfifo', [file]);
    else write();
    const release = () => {
      renameSync(file, `${file}.fifo`);
      write();
      closeSync(openSync(`${file}.fifo`, constants.O_RDWR));
    };
    return { target: { name, cgroups: { cpuacct: cgroup } }, release };
  };
}

describe('ticks', () => {
  test('go on while JavaScript is blocked, each in its own interval, and all are accounted for', async () => {
    const watch = monitor(SELF, { interval: '2ms' });
    block(600);
    watch.close();
    const elapsedSeconds = Number(process.hrtime.bigint() - watch.startedAtMonotonicNs) / 1e9;
    const { batches, ticks } = await drain(watch);
    const { samples, missed, dropped, discarded } = watch.stats();
    expect(ticks.length).toBeGreaterThan(isEmulated ? 5 : 100);
    expect(dropped).toBe(0);
    // The last read may have been under way at the close.
    expect([0, 1]).toContain(samples - discarded - ticks.length);
    expect(samples + missed).toBeGreaterThan(ticks.at(-1) - 1);
    expect(samples + missed).toBeLessThanOrEqual(elapsedSeconds / 0.002 + 1);
    expect(ticks).toEqual([...ticks].sort((left, right) => left - right));
    const [{ timeSeconds }] = batches;
    expect(timeSeconds.every((time, row) => time >= ticks[row] * 0.002 && time < elapsedSeconds)).toBe(true);
    expect(Math.abs(watch.startedAt + elapsedSeconds * 1000 - Date.now())).toBeLessThan(
      isEmulated ? 5000 : 500,
    );
  });

  test('that are missed show as a gap, and are not made up', async () => {
    const { child, printed, ended } = startProcess(
      nodeProgram(`
        const watch = isometer.monitor({ host: true }, { interval: '10ms' });
        const ticks = [];
        process.stdin.on('end', watch.close).resume();
        for await (const batch of watch) console.log('batch', ticks.push(...batch.ticks));
        console.log(JSON.stringify({ ticks, ...watch.stats() }));`),
    );
    await printed(/batch/);
    child.kill('SIGSTOP');
    await sleep(500);
    child.kill('SIGCONT');
    await sleep(isEmulated ? 2000 : 300);
    child.stdin.end();
    const { ticks, missed, discarded } = JSON.parse((await ended).stdout.trim().split('\n').at(-1));
    const longestStep = Math.max(...ticks.slice(1).map((tick, index) => tick - ticks[index]));
    expect(longestStep).toBeGreaterThan(40);
    expect(missed + discarded).toBeGreaterThanOrEqual(longestStep - 1);
  });

  test('that nobody consumes are dropped whole, oldest first, and counted', async () => {
    const watch = monitor([SELF, { host: true }], { interval: '2ms', metrics: ['cpu'], buffer: '1KiB' });
    await eventually(() => watch.stats().dropped > 50);
    watch.close();
    const { ticks } = await drain(watch);
    const { samples, dropped, discarded } = watch.stats();
    expect(ticks.length * 2 * 8).toBeLessThan(1024);
    expect(ticks[0]).toBeGreaterThanOrEqual(dropped);
    // A discarded reading leaves its tick short of a row.
    expect(ticks.filter((tick) => tick === ticks[0]).length).toBeGreaterThanOrEqual(2 - discarded);
    expect(Math.abs(samples - dropped - new Set(ticks).size)).toBeLessThanOrEqual(1 + discarded);
  });

  test('PSS, and whatever is given an interval, has batches of its own', async () => {
    const options = { interval: '10ms', metrics: ['cpu', 'pss', 'pids'], intervals: { threads: '50ms' } };
    const { watch, batches } = startWatching(SELF, options);
    const shapes = () => new Map(batches.map((batch) => [batch.intervalSeconds, Object.keys(batch.columns)]));
    await eventually(() => shapes().size === 3);
    expect(Object.fromEntries(shapes())).toEqual({
      0.01: ['cpu.userSeconds', 'cpu.systemSeconds', 'processes'],
      0.05: ['threads'],
      1: ['memory.pssBytes'],
    });
    expect(watch.columns.at(-1)).toEqual({
      name: 'memory.pssBytes',
      unit: 'bytes',
      kind: 'gauge',
      intervalSeconds: 1,
    });
  });
});

describe('a stuck target', () => {
  test('stalls only itself, is counted as discarded, and carries on', async () => {
    const make = fakeCgroups();
    const others = Array.from({ length: isEmulated ? 10 : 200 }, (_, index) => make(`fine-${index}`));
    const stuck = [make('first', { hangs: true }), make('second', { hangs: true })];
    const options = { interval: '20ms', metrics: ['cpu'], deadline: isEmulated ? '1s' : '200ms' };
    const threads = countThreads();
    const { watch, rowsOf, nextRow } = startWatching([...stuck, ...others], options);
    const [first, last] = [watch.targets[0], watch.targets.at(-1)];
    await eventually(() => rowsOf(last).length > 60);
    expect(rowsOf(first)).toEqual([]);
    expect(watch.stats().discarded).toBeGreaterThan(100);
    expect(countThreads() - threads).toBeLessThan(12);

    for (const { release } of stuck) release();
    expect((await nextRow((row) => row.target === first)).cpu.userSeconds).toBe(3);
    // The read that hung failed in the end, and was too late to be shown.
    expect(rowsOf(first).every((row) => row.cpu)).toBe(true);
  });

  test('can be removed', async () => {
    const stuck = fakeCgroups()('stuck', { hangs: true });
    onTestFinished(stuck.release);
    const { watch, ended } = startWatching(stuck, { interval: '10ms', metrics: ['cpu'], deadline: '50ms' });
    await eventually(() => watch.stats().discarded > 0);
    watch.remove(stuck);
    await eventually(() => ended.length === 1);
  });

  test.for(['watch.close()', 'process.exit(0)', ''])(
    'does not hold up the exit after "%s"',
    async (ending) => {
      const { target } = fakeCgroups()('stuck', { hangs: true });
      const { ended } = startProcess(
        nodeProgram(`
        const watch = isometer.monitor({ target: ${JSON.stringify(target)} }, { interval: '5ms' });
        while (watch.stats().discarded === 0) await new Promise((resolve) => setTimeout(resolve, 10));
        ${ending}`),
      );
      expect(await ended).toMatchObject({ code: 0, stderr: '' });
    },
  );
});

describe('targets', () => {
  test('are read as soon as they are added or removed, however long the interval', async () => {
    const actor = startActor('say cue burn 30 say stay');
    await actor.said();
    const { watch, rows, began, ended } = startWatching([], { interval: '1h', metrics: ['cpu', 'pss'] });
    const [target] = watch.add({ pid: actor.pid });
    expect(watch.add({ pid: actor.pid })).toEqual([target]);
    await eventually(() => rows.some((row) => row.cpu) && rows.some((row) => row.memory));
    actor.cue();
    await actor.said();
    watch.remove(target);
    await eventually(() => ended.length > 0);
    expect({ began, ended }).toEqual({ began: [target], ended: [target] });
    const { cpu } = rows.findLast((row) => row.cpu);
    expect(cpu.userSeconds + cpu.systemSeconds).toBeGreaterThan(0.02);
    expect(watch.add({ pid: actor.pid })[0].id).not.toBe(target.id);
  });

  test('stayOpen outlives the last', async () => {
    const actor = startActor('cue');
    const { watch, ended } = startWatching({ pid: actor.pid }, { interval: '10ms', stayOpen: true });
    actor.cue();
    await eventually(() => ended.length > 0);
    expect(watch.add(SELF)).toHaveLength(1);
  });

  test.for([
    [{ pid: 2 ** 22 + 1 }, {}, 'NO_SUCH_PROCESS', /does not exist/],
    [{ cgroup: '/no/such/cgroup' }, {}, 'NO_SUCH_CGROUP', /no cgroup "\/no\/such\/cgroup"/],
    [{ cgroupsUnder: '' }, {}, 'INVALID_ARGUMENT', /not a cgroup/],
    [{ pid: '1' }, {}, 'INVALID_ARGUMENT', /not a pid/],
    [1, {}, 'INVALID_ARGUMENT', /not a target/],
    [{ pid: 1, cgroup: '/' }, {}, 'INVALID_ARGUMENT', /exactly one/],
    [{ cgroups: '/' }, {}, 'INVALID_ARGUMENT', /Did you mean "cgroup"/],
    [{ target: { name: 'x' } }, {}, 'INVALID_ARGUMENT', /a pid or cgroups/],
    [
      { target: { name: 'x', cgroups: { memory: '/a' } } },
      {},
      'INVALID_ARGUMENT',
      /path, version, hierarchy/,
    ],
    [{ pid: 1, descendants: 0 }, {}, 'INVALID_ARGUMENT', /true or false/],
    [SELF, { interval: '100us' }, 'INVALID_ARGUMENT', /from 1ms/],
    [SELF, { metrics: ['memroy'] }, 'INVALID_ARGUMENT', /Did you mean "memory"/],
    [SELF, { metrics: [] }, 'INVALID_ARGUMENT', /nothing to read/],
    [SELF, { intervals: { io: '1s' } }, 'INVALID_ARGUMENT', /keys of intervals/],
    [SELF, { events: 'cylces' }, 'UNKNOWN_EVENT', /cycles/],
  ])('%j with %j is %s', ([target, options, code, message]) => {
    expect(() => monitor([{ host: true }, target], options)).toThrow(
      expect.objectContaining({ code, message: expect.stringMatching(message) }),
    );
  });

  test("a thread's id is refused, and its process named", () => {
    const thread = readdirSync('/proc/self/task').find((id) => Number(id) !== process.pid);
    expect(() => monitor({ pid: Number(thread) })).toThrow(`which is ${process.pid}.`);
  });
});

describe('the life of a monitor', () => {
  test.for(['close', 'dispose', 'abort', 'break'])(
    '%s ends it, and frees its threads and descriptors',
    async (how) => {
      const before = { threads: countThreads(), descriptors: countDescriptors() };
      const controller = new AbortController();
      const options = {
        interval: '5ms',
        metrics: ['cpu', 'scheduler'],
        events: 'page-faults',
        signal: controller.signal,
      };
      const watch = monitor([SELF, { host: true }], options);
      const ends = {
        close: () => watch.close(),
        dispose: () => watch[Symbol.dispose](),
        abort: () => controller.abort(),
      };
      for await (const _ of watch) {
        if (how === 'break') break;
        setTimeout(ends[how], 10);
      }
      expect(() => watch.add({ pid: 1 })).toThrow(expect.objectContaining({ code: 'CLOSED' }));
      // Two pool threads stay for a while, to serve whatever comes next.
      await eventually(
        () => countThreads() <= before.threads + 2 && countDescriptors() <= before.descriptors,
      );
    },
  );

  test('it keeps the process alive only while it is awaited', async () => {
    const { ended } = startProcess(
      nodeProgram(`
        isometer.monitor({ host: true }, { interval: '1ms' });
        const batches = isometer.monitor({ host: true }, { interval: '150ms' })[Symbol.asyncIterator]();
        for (const _ of [1, 2, 3]) console.log((await batches.next()).done);`),
    );
    expect(await ended).toMatchObject({ code: 0, stdout: 'false\nfalse\nfalse\n' });
  });

  test('workers can be terminated in the middle of a sample', async () => {
    const stuck = fakeCgroups()('stuck', { hangs: true });
    const worker = `
      const { parentPort } = require('node:worker_threads');
      import(${JSON.stringify(LIBRARY)}).then(async ({ monitor }) => {
        const targets = [{ pid: process.pid }, { host: true }, { target: ${JSON.stringify(stuck.target)} }];
        const options = { interval: '1ms', batchInterval: '1ms', metrics: ['cpu', 'scheduler', 'pss'] };
        for await (const batch of monitor(targets, options)) parentPort.postMessage(batch.length);
      });`;
    const { printed, child, ended } = startProcess(
      nodeProgram(`
        import { once } from 'node:events';
        import { readdirSync, readFileSync } from 'node:fs';
        import { Worker } from 'node:worker_threads';
        for (let round = 0; round < ${isEmulated ? 1 : 3}; round++) {
          await Promise.all([0, 3, 30, 60].map(async (delayMs) => {
            const worker = new Worker(${JSON.stringify(worker)}, { eval: true, execArgv: [] });
            await once(worker, 'message');
            await new Promise((resolve) => setTimeout(resolve, delayMs));
            await worker.terminate();
          }));
        }
        console.log('terminated');
        await once(process.stdin.resume(), 'end');
        const isOurs = (thread) => { try { return /^isometer-(tick|watch)/.test(readFileSync('/proc/self/task/' + thread + '/comm', 'utf8')); } catch {} };
        while (readdirSync('/proc/self/task').some(isOurs)) await new Promise((resolve) => setTimeout(resolve, 10));`),
    );
    await printed(/terminated/);
    stuck.release();
    child.stdin.end();
    expect(await ended).toMatchObject({ code: 0, stderr: '' });
  });
});
