import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { counters } from '../../lib/index.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { LIBRARY, nodeProgram, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';

async function open(context, events = 'task-clock', options = {}) {
  need(context, events.includes(':') ? 'tracepoints' : 'perf');
  const set = await counters(events, options);
  onTestFinished(() => set.close());
  expect(set.read().unavailable).toEqual({});
  return set;
}

/** Spins for this much of the calling thread's CPU time, by the scheduler's own account. */
function burn(milliseconds: number, read = readFileSync) {
  const used = () => Number.parseInt(read('/proc/thread-self/schedstat', 'latin1'), 10) / 1e6;
  for (const goal = used() + milliseconds; used() < goal; );
}

const inWorker = (source: string) =>
  new Worker(
    `const { parentPort } = require('node:worker_threads');
     const burn = (ms) => (${burn})(ms, require('node:fs').readFileSync);
     import(${JSON.stringify(LIBRARY)}).then(async ({ counters }) => { ${source} });`,
    { eval: true },
  );

function countPerfDescriptors(): number {
  return readdirSync('/proc/self/fd').filter((fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`).includes('perf_event');
    } catch {
      return false;
    }
  }).length;
}

test('measure gives the result and the CPU time of a function, and leaves out its sleep', async (context) => {
  const set = await open(context);
  const { result, perf, wallSeconds } = set.measure(() => {
    burn(100);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
    return 'done';
  });
  expect(result).toBe('done');
  expect(perf.task_clock).toMatchObject({ unit: 'ms', coverage: 1 });
  expect(perf.task_clock.value).toBeGreaterThan(88);
  expect(perf.task_clock.value).toBeLessThan(wallSeconds * 1000 - 190);
});

test('system calls are counted exactly', async (context) => {
  const set = await open(context, 'syscalls:sys_enter_kill');
  const { perf } = set.measure(() => {
    for (let call = 0; call < 1234; call++) process.kill(process.pid, 0);
  });
  expect(perf['syscalls:sys_enter_kill'].value).toBe(1234);
});

test('each page that is touched is one fault', async (context) => {
  const set = await open(context, 'page-faults');
  // So far apart that neither large pages nor huge ones are shared.
  const [pages, stride] = [200, 2 ** 21];
  const memory = new Uint8Array(pages * stride);
  const { perf } = set.measure(() => {
    for (let page = 1; page <= pages; page++) memory[page * stride - 8192] = 1;
  });
  expect(perf.page_faults.value).toBeGreaterThanOrEqual(pages);
  expect(perf.page_faults.value).toBeLessThan(pages + 30);
});

test('an async span lasts until its promise settles, and spans can nest', async (context) => {
  const set = await open(context);
  const outer = await set.measure(async () => {
    burn(60);
    await sleep(20);
    return set.measure(() => burn(60));
  });
  expect(outer.result.perf.task_clock.value).toBeGreaterThan(48);
  expect(outer.perf.task_clock.value - outer.result.perf.task_clock.value).toBeGreaterThan(48);
});

test('start begins from zero, read goes on, and stop holds', async (context) => {
  const set = await open(context);
  burn(100);
  const before = set.read().perf.task_clock.value;
  set.start();
  const early = set.read().perf.task_clock.value;
  burn(40);
  const stopped = set.stop();
  burn(20);
  expect(early).toBeLessThan(before / 2);
  expect(stopped.perf.task_clock.value - early).toBeGreaterThan(28);
  expect(set.read()).toEqual(stopped);
});

test('overhead is what an empty span counts', async (context) => {
  const set = await open(context);
  const empty = Array.from({ length: 51 }, () => set.measure(() => {}).perf.task_clock.value);
  const ratio = set.overhead.perf.task_clock.value / empty.sort((a, b) => a - b)[25];
  expect(ratio).toBeGreaterThan(0.1);
  expect(ratio).toBeLessThan(10);
});

test('other threads count only with threads: all, and child processes never', async (context) => {
  const old = inWorker("parentPort.once('message', () => burn(200)).postMessage('ready')");
  onTestFinished(async () => void (await old.terminate()));
  await once(old, 'message');
  const program = workload('burn');
  const calling = await open(context);
  const all = await open(context, 'task-clock', { threads: 'all' });
  old.postMessage('go');
  await Promise.all([once(old, 'exit'), once(inWorker('burn(200)'), 'exit')]);
  expect(all.read().perf.task_clock.value - calling.read().perf.task_clock.value).toBeGreaterThan(380);
  const { perf, wallSeconds } = all.measure(() => execFileSync(program, ['500']));
  expect(perf.task_clock.value).toBeLessThan(wallSeconds * 1000 - 250);
});

test('a worker counts its own thread, and its counters go when it is terminated', async (context) => {
  await open(context);
  const before = countPerfDescriptors();
  const worker = inWorker(`
    globalThis.set = await counters('task-clock');
    parentPort.postMessage(set.measure(() => burn(100)).perf.task_clock.value);
    for (;;) set.read();`);
  const [milliseconds] = await once(worker, 'message');
  expect(milliseconds).toBeGreaterThan(88);
  expect(countPerfDescriptors()).toBe(before + 1);
  await worker.terminate();
  await eventually(() => countPerfDescriptors() === before);
});

test('what a function throws passes through, and closing frees every descriptor', async (context) => {
  const before = countPerfDescriptors();
  const set = await open(context, 'task-clock,page-faults');
  const failure = new Error('no');
  expect(() =>
    set.measure(() => {
      throw failure;
    }),
  ).toThrow(failure);
  await expect(set.measure(() => Promise.reject(failure))).rejects.toBe(failure);
  expect(set.measure(() => 1).result).toBe(1);
  expect(countPerfDescriptors()).toBe(before + 2);
  set[Symbol.dispose]();
  expect(() => set.read()).toThrow(expect.objectContaining({ code: 'CLOSED' }));
  await set.close();
  expect(countPerfDescriptors()).toBe(before);
});

test('where perf is forbidden the function still runs, each event has a reason, and the process exits', async () => {
  const { stdout, code } = await startProcess([
    workload('forbid-perf'),
    String(constants.errno.EPERM),
    ...nodeProgram("console.log(JSON.stringify((await isometer.counters('task-clock')).measure(() => 7)))"),
  ]).ended;
  const { result, perf, unavailable } = JSON.parse(stdout);
  expect([code, result, perf]).toEqual([0, 7, {}]);
  expect(unavailable['perf.task_clock']).toMatch(/forbidden/);
});

test('bad arguments are refused', async () => {
  await expect(counters('page-fautls')).rejects.toMatchObject({ code: 'UNKNOWN_EVENT' });
  for (const args of [[[]], ['cs', { threads: 'some' }], ['cs', { thread: 'all' }]]) {
    await expect(counters(...args)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  }
});
