import { expect, test, vi } from 'vitest';
import { monitor } from '../../lib/index.js';
import { startActor } from '../support/actor.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';
import { cpuOf, startWatching } from '../support/watching.js';

const OPTIONS = { interval: '25ms', metrics: ['cpu', 'memory', 'io', 'faults', 'pids', 'scheduler'] };
const MIB = 2 ** 20;

test('BPF and polling give the same figures, as processes and threads come, go and take memory', async (context) => {
  need(context, 'bpf-tracing');
  const steps = [
    'fork [ hold 20 burn 30 say stay ]',
    'hold 1 say',
    'thread [ burn 30 say stay ]',
    'fork [ thread [ hold 8 say stay ] end-thread ]',
    'vfork [ exec hold 3 say stay ]',
  ];
  const actor = startActor(`repeat 5 [ fork [ stay ] ] ${steps.map((step) => `cue ${step}`).join(' ')} stay`);
  const ways = [false, true].map((bpf) => startWatching({ pid: actor.pid }, { ...OPTIONS, bpf }));
  await eventually(() => ways[1].began[0]?.method.processTable === 'bpf');
  for (const _ of steps) {
    actor.cue();
    await actor.said();
    // They agree once the tree has settled.
    const read = async (way) => {
      const { cpu, memory, io, faults, scheduler, processes, threads, unavailable } = await way.nextRow();
      return {
        cpu: cpuOf({ cpu }).toFixed(6),
        memory,
        io,
        faults,
        scheduler,
        processes,
        threads,
        unavailable,
      };
    };
    await vi.waitFor(async () => expect(await read(ways[1])).toEqual(await read(ways[0])), 20_000);
  }
  const last = await ways[1].nextRow();
  expect(last).toMatchObject({ processes: 9, threads: 10, unavailable: {} });
  expect(last.memory.rssBytes).toBeGreaterThan(32 * MIB);
  expect(ways[0].began[0].method.processTable).toBeUndefined();
});

test("'auto' takes up BPF once the tree is large, and loses no process in doing so", async (context) => {
  need(context, 'bpf-tracing');
  const actor = startActor('cue repeat 100 [ fork [ stay ] nap 1 ] say stay');
  const { nextRow } = startWatching({ pid: actor.pid }, { ...OPTIONS, bpf: 'auto' });
  const { target } = await nextRow();
  expect(target.method.processTable).toBeUndefined();
  actor.cue();
  await actor.said();
  await eventually(() => target.method.processTable === 'bpf');
  expect((await nextRow()).processes).toBe(101);
});

test('where BPF is forbidden, the tree is polled', async () => {
  const program = nodeProgram(`
    for await (const batch of isometer.monitor({ pid: process.pid }, { bpf: true, interval: 10 })) {
      if (batch.length === 0) continue;
      const { target, memory } = batch.rows().at(-1);
      console.log(JSON.stringify([target.method, memory.rssBytes > 0]));
      break;
    }`);
  const { stdout } = await startProcess([workload('forbid-calls'), 'bpf', ...program]).ended;
  expect(JSON.parse(stdout)).toEqual([{ cpu: 'process-tree', memory: 'process-tree' }, true]);
});

test('any other value is refused', () => {
  expect(() => monitor({ pid: process.pid }, { bpf: 'yes' })).toThrow("bpf must be true, false or 'auto'");
});
