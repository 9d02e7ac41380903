import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { usage } from '../../lib/sampling/usage.js';
import { startActor } from '../support/actor.js';
import { countDescriptors, isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { cpuOf } from '../support/watching.js';

const MIB = 2 ** 20;

test('a whole tree, or one process alone', async (context) => {
  need(context, 'schedstat');
  const actor = startActor('fork [ burn 100 ] reap fork [ hold 32 say stay ] stay reap');
  await actor.said();
  const tree = await usage(actor.pid);
  expect(tree).toMatchObject({ processes: 2, method: { cpu: 'process-tree' } });
  expect(cpuOf(tree)).toBeGreaterThan(0.079);
  expect(tree.memory.rssBytes).toBeGreaterThan(31 * MIB);

  const descriptors = countDescriptors();
  const alone = await usage(actor.pid, { descendants: false });
  expect(alone).toMatchObject({ processes: 1, method: { cpu: 'process' } });
  const ownNanos = Number.parseInt(readFileSync(`/proc/${actor.pid}/schedstat`, 'latin1'), 10);
  expect(cpuOf(alone)).toBeLessThan(ownNanos / 1e9 + 1e-6);
  expect(alone.memory.rssBytes).toBeLessThan(8 * MIB);
  expect(countDescriptors()).toBe(descriptors);
});

test("a thread's id is refused, with that of its process", async () => {
  // The thread that does the reading is among these, and the kernel takes its id for the process's.
  await usage(process.pid);
  const threads = readdirSync('/proc/self/task').filter((id) => id !== `${process.pid}`);
  for (const id of [...threads, ...threads])
    await expect(usage(Number(id))).rejects.toMatchObject({ code: 'NO_SUCH_PROCESS' });
  const actor = startActor('thread [ say stay ] stay');
  await actor.said();
  const thread = readdirSync(`/proc/${actor.pid}/task`).find((id) => id !== `${actor.pid}`);
  for (const descendants of [true, false]) {
    await expect(usage(Number(thread), { descendants })).rejects.toMatchObject({
      code: 'NO_SUCH_PROCESS',
      message: `${thread} is a thread. Give its process, which is ${actor.pid}.`,
    });
  }
});

test('PSS counts shared memory once, where RSS counts it for each process', async () => {
  const actor = startActor('hold 32 repeat 3 [ fork [ stay ] ] say stay reap');
  await actor.said();
  const { memory } = await usage(actor.pid, { metrics: ['memory', 'pss'] });
  expect(memory.rssBytes).toBeGreaterThan(4 * 31 * MIB);
  expect(memory.pssBytes).toBeGreaterThan(31.9 * MIB);
  expect(memory.pssBytes).toBeLessThan(36 * MIB);
});

test('a kernel thread is alive, and has no PSS', async (context) => {
  need(context, 'kernel-threads');
  const thread = await usage(2, { metrics: ['pss'], descendants: false });
  expect(thread.processes).toBe(1);
  expect(thread.memory).toBeUndefined();
  expect(thread.unavailable['memory.pssBytes']).toMatch(/has memory of its own/);
});

test('faults include those of reaped children', async () => {
  const actor = startActor('repeat 20 [ fork [ hold 1 ] reap ] say stay');
  await actor.said();
  const pages = (20 * MIB) / 4096;
  const { faults } = await usage(actor.pid, { metrics: ['faults'] });
  expect(faults.minor).toBeGreaterThan(pages);
  expect(faults.minor).toBeLessThan(pages + 2000);
});

test('context switches are summed over threads', async () => {
  const actor = startActor('thread [ repeat 200 [ fork [ burn 0 ] reap ] say stay ] stay');
  await actor.said();
  const mainThread = readFileSync(`/proc/${actor.pid}/status`, 'utf8').match(
    /^voluntary_ctxt_switches:\s+(\d+)/m,
  );
  const { scheduler } = await usage(actor.pid, { metrics: ['scheduler'] });
  const switches = scheduler.voluntarySwitches + scheduler.involuntarySwitches;
  expect(Number(mainThread[1])).toBeLessThan(50);
  expect(switches).toBeGreaterThan(100);
  if (!isEmulated) expect(switches).toBeLessThan(1000);
});

test('threads that exit while they are being read cost no figure', async () => {
  const actor = startActor(`say cue repeat ${isEmulated ? 200 : 1500} [ thread [ burn 0.05 ] ] say stay`);
  await actor.said();
  let isDone = false;
  actor.cue();
  void actor.said().then(() => (isDone = true));
  const read = () => usage(actor.pid, { metrics: ['cpu', 'memory', 'scheduler'] });
  const seen = [];
  while (!isDone) seen.push(await read());
  const { unavailable } = await read();
  for (const each of seen) expect([each.processes, each.unavailable]).toEqual([1, unavailable]);
  expect(unavailable).not.toHaveProperty('scheduler');
});

test.for([
  [[2 ** 22 + 1], 'NO_SUCH_PROCESS'],
  [['1'], 'INVALID_ARGUMENT'],
  [[1, { metrics: ['pressure'] }], 'INVALID_ARGUMENT'],
  [[1, { descendants: 'false' }], 'INVALID_ARGUMENT'],
  [[1, { metric: ['cpu'] }], 'INVALID_ARGUMENT'],
])('usage of %j is %s', async ([given, code]) => {
  await expect(usage(...given)).rejects.toMatchObject({ code });
});
