import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { perfBinding } from '../../../lib/native/perf.js';
import { EventCatalog } from '../../../lib/perf/catalog.js';
import { countThreads, eventually, isEmulated } from '../../support/machine.js';
import { has, need } from '../../support/needs.js';
import { workload } from '../../support/programs.js';
import { countPerfDescriptors, makeCgroup, makeIsolator } from './harness.js';

const SLOWDOWN = isEmulated ? 5 : 1;
const quick = { events: 'task-clock,faults', duration: 30 * SLOWDOWN, interval: 40 * SLOWDOWN };
const busy = [workload('burn'), '600000'];
const idle = ['sleep', '600'];

/** Real counters whose reads can be made to fail or hang. */
function faultyKernel() {
  const real = perfBinding();
  const targets = new Map();
  const hung = [];
  const kernel = {
    fault: (_target): 'fail' | 'hang' | undefined => undefined,
    hung,
    unhang: () => hung.splice(0).map((resume) => resume()),
    environment: { catalog: new EventCatalog('/sys', () => binding), graceMs: 400 * SLOWDOWN },
  };
  const binding = {
    closeCounters: real.closeCounters,
    async openCounters(target, groups, eventCount) {
      const opened = await real.openCounters(target, groups, eventCount);
      targets.set(opened.handle, target);
      return opened;
    },
    async readCounters(handle, restart) {
      const fault = kernel.fault(targets.get(handle));
      if (fault === 'fail') throw new Error('injected failure');
      if (fault === 'hang') await new Promise((resume) => hung.push(resume));
      return real.readCounters(handle, restart);
    },
  };
  onTestFinished(() => void kernel.unhang());
  return kernel;
}

describe.for(['per-task', 'cgroup'])('windows, %s', (method) => {
  function place(context) {
    need(context, 'perf');
    return { cgroup: method === 'cgroup' ? makeCgroup(context) : undefined };
  }

  test('an empty sample comes at once, then one for each interval', async (context) => {
    const info = place(context);
    const { isolator, launch, nextSample } = makeIsolator({
      events: 'cycles,task-clock',
      duration: '250ms',
      interval: '500ms',
    });
    const before = Date.now();
    void (await launch('job', busy, info)).release();
    expect(isolator.usage('job')).toEqual({
      perf: {},
      perfWindow: { timestamp: expect.any(Number), durationSeconds: 0 },
    });
    expect(isolator.usage('job').perfWindow.timestamp).toBeGreaterThanOrEqual(before);

    const samples = [await nextSample('job'), await nextSample('job')];
    for (const { perf, perfWindow, method: how } of samples) {
      expect(how.perf).toContain(method);
      expect(perfWindow.durationSeconds).toBeGreaterThan(0.248);
      expect(perf.task_clock.value).toBeGreaterThan(0);
      // One thread cannot use more than the window, which a cumulative count would.
      expect(perf.task_clock.value).toBeLessThan(perfWindow.durationSeconds * 1000 * 1.2);
      expect('cycles' in perf).toBe(has('perf-hardware'));
    }
    const spacing = samples[1].perfWindow.timestamp - samples[0].perfWindow.timestamp;
    if (!isEmulated) expect(Math.abs(spacing - 500)).toBeLessThan(200);
  });

  test('counts stay with their container, and an idle one reads 0', async (context) => {
    const places = [place(context), place(context)];
    const { isolator, launch, nextSample } = makeIsolator(quick);
    void (await launch('busy', busy, places[0])).release();
    void (await launch('idle', idle, places[1])).release();
    await eventually(async () => (await nextSample('idle')).perf.task_clock.value === 0);
    expect(isolator.usage('idle').perf.page_faults).toEqual({ value: 0, unit: 'count', coverage: 1 });
    await eventually(() => isolator.usage('busy').perf.task_clock?.value > 0);
  });

  test('reads fail, then hang, then recover', async (context) => {
    const info = place(context);
    const kernel = faultyKernel();
    const { isolator, launch, nextSample, warnings } = makeIsolator(quick, kernel.environment);
    void (await launch('job', idle, info)).release();
    await nextSample('job');
    const threads = countThreads();
    const warned = (pattern, times) =>
      eventually(() => warnings.filter((text) => pattern.test(text)).length >= times);

    kernel.fault = () => 'fail';
    await warned(/"job": discarded .* injected failure/, 1);
    const old = isolator.usage('job');
    expect(old.perf.task_clock).toBeDefined();
    await warned(/injected failure/, 8);
    kernel.fault = () => 'hang';
    await warned(/still stuck/, 5);
    expect(warnings.join()).toMatch(/took over/);
    expect(kernel.hung.length).toBeLessThanOrEqual(2);
    expect(countThreads()).toBeLessThanOrEqual(threads + 2);

    kernel.fault = () => 'fail';
    kernel.unhang();
    await warned(/injected failure/, 12);
    expect(isolator.usage('job')).toBe(old);
    kernel.fault = () => undefined;
    expect((await nextSample('job')).perf.task_clock).toBeDefined();
    await isolator.cleanup('job');
    expect(countPerfDescriptors()).toBe(0);
  });

  test("one container's hang does not cost another its samples", async (context) => {
    const places = [place(context), place(context)];
    const kernel = faultyKernel();
    const { isolator, launch, nextSample } = makeIsolator(quick, kernel.environment);
    const { pid } = await launch('stuck', idle, places[0]);
    await launch('fine', idle, places[1]);
    kernel.fault = ({ cgroup, tasks }) =>
      (cgroup ?? tasks[0]) === (places[0].cgroup?.path ?? pid) ? 'hang' : undefined;
    await eventually(() => kernel.hung.length > 0);
    const old = isolator.usage('stuck').perfWindow;
    await nextSample('fine');
    await nextSample('fine');
    expect(isolator.usage('stuck').perfWindow).toEqual(old);
    kernel.unhang();
    kernel.fault = () => undefined;
  });

  test('cleanup ends a window that is under way', async (context) => {
    const info = place(context);
    const { isolator, launch, warnings } = makeIsolator({ events: 'faults', duration: '1s', interval: '1s' });
    await launch('job', idle, info);
    await eventually(() => countPerfDescriptors() > 0);
    await isolator.cleanup('job');
    expect(countPerfDescriptors()).toBe(0);
    expect(isolator.usage('job')).toEqual({});
    expect(warnings).toEqual([]);
  });
});

test('a cgroup window that never returns does not stop the next', async (context) => {
  const cgroup = makeCgroup(context);
  const kernel = faultyKernel();
  const { launch, nextSample } = makeIsolator(quick, kernel.environment);
  await launch('job', idle, { cgroup });
  kernel.fault = () => (kernel.hung.length === 0 ? 'hang' : undefined);
  await eventually(() => kernel.hung.length > 0);
  expect((await nextSample('job')).perf.task_clock).toBeDefined();
  kernel.fault = () => undefined;
  kernel.unhang();
});

test('with no containers, rounds open nothing', async () => {
  const catalog = new EventCatalog('/sys', () => expect.unreachable());
  const { warnings } = makeIsolator({ events: 'faults', duration: 1, interval: 1 }, { catalog });
  await sleep(30);
  expect(warnings).toEqual([]);
});

test('continuous counting serves the last good read through a failure and a hang', async (context) => {
  need(context, 'perf');
  const kernel = faultyKernel();
  const { isolator, launch } = makeIsolator({ events: 'task-clock', continuous: true }, kernel.environment);
  void (await launch('job', busy)).release();
  kernel.fault = () => 'fail';
  expect(await isolator.usage('job')).toEqual({ unavailable: { 'perf.task_clock': 'injected failure' } });
  kernel.fault = () => undefined;
  const old = await isolator.usage('job');
  for (const fault of ['fail', 'hang', 'hang'] as const) {
    kernel.fault = () => fault;
    expect(await Promise.all([isolator.usage('job'), isolator.usage('job')])).toEqual([old, old]);
  }
  expect(kernel.hung).toHaveLength(1);
  kernel.fault = () => undefined;
  kernel.unhang();
  await eventually(async () => {
    await sleep(1);
    return (await isolator.usage('job')).perf.task_clock.value > old.perf.task_clock.value;
  });
});
