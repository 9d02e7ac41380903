import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ProcessModel } from '../../lib/cli/top/process-model.js';
import { run } from '../../lib/containers/run.js';
import { ProcessWatch } from '../../lib/sampling/processes.js';
import { usage } from '../../lib/sampling/usage.js';
import { startActor } from '../support/actor.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';
import { startWatching } from '../support/watching.js';

const MIB = 2 ** 20;
const read = (path) => readFileSync(path, 'latin1');
const bytesIn = (path, key) => Number(new RegExp(`^${key}:\\s+(\\d+) kB`, 'm').exec(read(path))[1]) * 1024;
const isIn = (pid, state) => read(`/proc/${pid}/stat`).includes(`) ${state} `);
const memoryOf = async (pid) => (await usage(pid, { metrics: ['memory', 'pss'] })).memory;

/** An actor's own pages add under 2 MiB for each address space. */
function expectMib(bytes, mib) {
  expect(bytes / MIB).toBeGreaterThan(mib - 1);
  expect(bytes / MIB).toBeLessThan(mib + 8);
}

async function topsTotal(pid) {
  const model = new ProcessModel();
  const watch = await ProcessWatch.open({ host: true }, { intervalMs: 60_000, methods: ['polling'] });
  model.take(await watch.close(), watch.method);
  return model.find(pid).total.memoryBytes;
}

test("RSS is the kernel's VmRSS to the page, for a tree and in top", async () => {
  const actor = startActor('say stay');
  await actor.said();
  await eventually(() => isIn(actor.pid, 'S'));
  const expected = bytesIn(`/proc/${actor.pid}/status`, 'VmRSS');
  expect((await memoryOf(actor.pid)).rssBytes).toBe(expected);
  expect(await topsTotal(actor.pid)).toBe(expected);
});

describe('a process whose main thread has exited', () => {
  const SCRIPT = 'hold 20 thread [ stay ] end-thread';

  test('has its RSS and PSS', async () => {
    const actor = startActor(SCRIPT);
    await eventually(() => isIn(actor.pid, 'Z'));
    const { rssBytes, pssBytes } = await memoryOf(actor.pid);
    expectMib(rssBytes, 20);
    expectMib(pssBytes, 20);
  });

  test('shows them and its I/O to its own user', async (context) => {
    need(context, 'other-users');
    const actor = startActor(SCRIPT, { uid: 65534, gid: 65534 });
    await eventually(() => isIn(actor.pid, 'Z'));
    const program = nodeProgram(`
      await isometer.usage(process.pid);
      process.setgid(65534);
      process.setuid(65534);
      console.log(JSON.stringify(await isometer.usage(${actor.pid}, { metrics: ['io', 'pss'] })));`);
    const { io, memory, unavailable } = JSON.parse((await startProcess(program).ended).stdout);
    expect(unavailable).toEqual({});
    expect(io.writeBytes).toBe(0);
    expectMib(memory.pssBytes, 20);
  });
});

describe('an address space counts once', () => {
  test.for([
    ['after vfork', 'hold 32 vfork [ say stay ]'],
    ['among clones of clones', 'hold 32 clone-vm [ stay ] clone-vm [ clone-vm [ say stay ] stay ] stay'],
    ['when the main thread has exited', 'hold 32 thread [ cue vfork [ say stay ] ] end-thread'],
  ])('%s', async ([, script]) => {
    const actor = startActor(script);
    actor.cue();
    await actor.said();
    const { rssBytes, pssBytes } = await memoryOf(actor.pid);
    expectMib(rssBytes, 32);
    expectMib(pssBytes, 32);
    expectMib(await topsTotal(actor.pid), 32);
  });

  test('among clones that their parent has left', async (context) => {
    need(context, 'kcmp');
    const actor = startActor('hold 32 clone-vm [ stay ] clone-vm [ stay ] exec say stay');
    await actor.said();
    expectMib((await memoryOf(actor.pid)).rssBytes, 32);
  });

  test('as the child of a sleeping parent fills it, and then leaves it', async () => {
    const actor = startActor('hold 16 vfork [ say cue hold 16 say cue exec hold 64 say stay ] stay');
    const { nextRow } = startWatching([{ pid: actor.pid }], { metrics: ['memory'], interval: '25ms' });
    for (const mib of [16, 32, 96]) {
      await actor.said();
      expectMib((await nextRow()).memory.rssBytes, mib);
      actor.cue();
    }
  });

  test('where a seccomp filter forbids kcmp, and a fork still counts apart', async () => {
    const actor = startActor('hold 32 fork [ say stay ] vfork [ say stay ]');
    await actor.said();
    await actor.said();
    const program = nodeProgram(`console.log((await isometer.usage(${actor.pid})).memory.rssBytes)`);
    const { stdout } = await startProcess([workload('forbid-calls'), 'kcmp', ...program]).ended;
    expectMib(Number(stdout), 64);
  });

  test('in the peak of a run', async () => {
    const script = 'hold 64 repeat 40 [ vfork [ burn 3 exec burn 0 ] reap ]'.split(' ');
    const { memory } = await run([workload('actor'), ...script], { interval: '10ms' });
    expectMib(memory.peakRssBytes, 64);
  });
});
