import { existsSync, readdirSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { defer } from '../../lib/common/promises.js';
import { Containerizer } from '../../lib/index.js';
import {
  cgroupsOwnedBy,
  childrenOf,
  containerizer,
  isAlive,
  SLEEP,
  scratchDirectory,
  sh,
} from '../support/containers.js';
import { countDescriptors, eventually } from '../support/machine.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { projectRoot } from '../support/programs.js';

/** An isolator that logs its calls. `behaviour` is what each then does. */
function spy(name: string, log: string[], behaviour = {}) {
  const isolator = { name };
  for (const call of ['prepare', 'watch', 'isolate', 'update', 'usage', 'cleanup']) {
    isolator[call] = (...args) => {
      log.push(`${name}.${call}`);
      return behaviour[call]?.(...args) ?? (call === 'watch' ? new Promise(() => {}) : undefined);
    };
  }
  return isolator;
}

const fail = () => Promise.reject(new Error('planned failure'));
const isPending = async (promise) => (await Promise.race([promise, sleep(100, 'pending')])) === 'pending';

describe('isolators', () => {
  test('are called in order, and the command waits for the last isolate', async () => {
    const log = [];
    const marker = `${scratchDirectory()}/ran`;
    const isolate = async (_, pid) => {
      await sleep(100);
      log.push(`held: ${isAlive(pid) && !existsSync(marker)}`);
    };
    const owner = containerizer({
      isolators: [spy('a', log, { prepare: () => ({ env: { CODE: '7' } }), isolate }), spy('b', log)],
    });
    const job = await owner.launch('job', { command: sh('touch "$0"; exit $CODE', marker) });
    expect(await job.wait()).toMatchObject({ id: 'job', exitCode: 7, signal: null, status: 7 << 8 });
    expect(log.join(' ')).toBe(
      'a.prepare b.prepare a.watch b.watch a.isolate b.isolate held: true a.usage b.usage b.cleanup a.cleanup',
    );
  });

  test.for(['prepare', 'isolate', 'watch'])('a failure in %s undoes the launch', async (call) => {
    const log = [];
    const workDir = scratchDirectory();
    const owner = containerizer({ workDir, isolators: [spy('a', log, { [call]: fail }), spy('b', log)] });
    await owner.recover();
    const before = [countDescriptors(), childrenOf(process.pid)];
    await expect(owner.launch('job', { command: ['touch', `${workDir}/ran`] })).rejects.toThrow(
      'planned failure',
    );
    expect(log.includes('b.prepare')).toBe(call !== 'prepare');
    expect(log.slice(-2)).toEqual(['b.cleanup', 'a.cleanup']);
    expect(existsSync(`${workDir}/ran`)).toBe(false);
    expect([...readdirSync(`${workDir}/containers`), ...readdirSync(`${workDir}/sandboxes`)]).toEqual([]);
    expect([await owner.list(), await owner.wait('job')]).toEqual([[], undefined]);
    expect([countDescriptors(), childrenOf(process.pid)]).toEqual(before);
  });

  test('one that fails in usage or status is left out, with a warning', async () => {
    const broken = { name: 'broken', usage: fail, status: fail };
    const owner = containerizer({ isolators: [broken, { name: 'sound', status: () => 'fine' }] });
    const warnings = [];
    owner.on('warning', (message) => warnings.push(message));
    await owner.launch('job', { command: SLEEP });
    expect(await owner.usage('job')).toMatchObject({
      processes: 1,
      unavailable: { broken: 'planned failure' },
    });
    expect((await owner.status('job')).isolators).toEqual({ sound: 'fine' });
    expect(warnings).toEqual([
      expect.stringContaining('usage of isolator broken'),
      expect.stringContaining('status'),
    ]);
  });

  test('a failed cleanup spares no other, and destroy lists every error', async () => {
    const log = [];
    const owner = containerizer({ isolators: ['a', 'b'].map((name) => spy(name, log, { cleanup: fail })) });
    const { pid } = await owner.launch('job', { command: SLEEP });
    const { cgroups } = await owner.status('job');
    const error = await owner.destroy('job').catch((failure) => failure);
    expect(error).toMatchObject({
      code: 'DESTROY_FAILED',
      termination: { signal: 'SIGKILL' },
      message: expect.stringMatching(/isolator b.*isolator a/),
    });
    expect([isAlive(pid), cgroups.filter(existsSync)]).toEqual([false, []]);
  });

  test('the first limitation ends the container, and a later one is dropped', async () => {
    const [first, second] = [defer(), defer()];
    const owner = containerizer({
      isolators: [first, second].map(({ promise }, index) => ({
        name: `limit-${index}`,
        watch: () => promise,
      })),
    });
    const events = [];
    for (const name of ['launched', 'limitation', 'terminated'])
      owner.on(name, ({ id }) => events.push(`${name} ${id}`));
    const job = await owner.launch('job', { command: SLEEP });
    first.resolve({ resource: 'licences', message: 'no licence left' });
    second.resolve({ resource: 'disk', message: 'full' });
    expect(await job.wait()).toMatchObject({
      limitation: 'licences',
      message: 'no licence left',
      signal: 'SIGKILL',
    });
    await eventually(() => events.length === 3);
    expect(events).toEqual(['launched job', 'limitation job', 'terminated job']);
  });

  test('a failed update is rolled back', async () => {
    const seen = [];
    const update = (_, { requests }) => (requests.cpus === 2 ? fail() : undefined);
    const owner = containerizer({
      isolators: [
        { name: 'picky', update },
        { name: 'witness', update: (_, { requests }) => void seen.push(requests.cpus) },
      ],
    });
    await owner.launch('job', { command: SLEEP, requests: { cpus: 1 } });
    await expect(owner.update('job', { requests: { cpus: 2 } })).rejects.toMatchObject({
      code: 'UPDATE_FAILED',
    });
    expect([seen, (await owner.usage('job')).requests]).toEqual([[2, 1], { cpus: 1 }]);
  });

  test.for([
    [{ isolation: 'cgroups/memory' }, /Did you mean "cgroups\/mem"/],
    [{ isolation: 'cgroups/perf_event' }, /needs events/],
    [{ isolation: 'cgroups/cpu', perf: { events: 'cycles' } }, /Add cgroups\/perf_event/],
    [{ perf: { events: 'cycles,invalid-event' } }, /invalid-event/],
    [{ perf: { events: 'cycles', interval: '1s', duration: '2s' } }, /longer than/],
    [{ isolators: [{ name: 'a' }, { name: 'a' }] }, /name of its own/],
    [{ workdir: '/tmp' }, /Did you mean "workDir"/],
  ])('%j is refused at creation', ([options, message]) => {
    expect(() => new Containerizer(options)).toThrow(message);
  });
});

describe('calls that overlap', () => {
  test.for(['prepare', 'isolate'])('destroy waits for %s, and the command never runs', async (call) => {
    const log = [];
    const blocked = defer();
    const owner = containerizer({ isolators: [spy('a', log, { [call]: () => blocked.promise })] });
    const launch = owner.launch('job', { command: SLEEP }).catch((error) => error);
    await eventually(() => log.includes(`a.${call}`));
    const [waited, destroyed] = [owner.wait('job'), owner.destroy('job')];
    expect([await isPending(waited), log.includes('a.cleanup')]).toEqual([true, false]);
    blocked.resolve();
    expect(await waited).toMatchObject({ exitCode: null, signal: null });
    expect(await waited).not.toHaveProperty('status');
    expect(await destroyed).toBe(await waited);
    expect((await launch).code).toBe('CONTAINER_DESTROYED');
  });

  test('a kill before there is a process destroys', async () => {
    const owner = containerizer();
    const launch = owner.launch('job', { command: SLEEP }).catch((error) => error);
    expect([await owner.kill('job'), (await launch).code]).toEqual([true, 'CONTAINER_DESTROYED']);
  });

  test('two destroys share one result, an update is ignored, and usage is final', async () => {
    const log = [];
    const owner = containerizer({ isolators: [spy('a', log)] });
    await owner.launch('job', { command: SLEEP });
    const [one, two, , usage] = await Promise.all([
      owner.destroy('job'),
      owner.destroy('job'),
      owner.update('job', { requests: { cpus: 1 } }),
      owner.usage('job'),
    ]);
    expect(one).toBe(two);
    expect(usage.cpu).toEqual(one.usage.cpu);
    expect(log.filter((call) => /update|cleanup/.test(call))).toEqual(['a.cleanup']);
  });

  test('cleanup does not overtake an update', async () => {
    const log = [];
    const blocked = defer();
    const owner = containerizer({ isolators: [spy('a', log, { update: () => blocked.promise })] });
    await owner.launch('job', { command: SLEEP });
    const updated = owner.update('job', { requests: { cpus: 1 } });
    await eventually(() => log.includes('a.update'));
    const destroyed = owner.destroy('job');
    expect(await isPending(destroyed)).toBe(true);
    blocked.resolve();
    await Promise.all([updated, destroyed]);
    expect(log.at(-1)).toBe('a.cleanup');
  });

  test('one launch sent four times makes one container', async () => {
    const owner = containerizer();
    const handles = await Promise.all([1, 2, 3, 4].map(() => owner.launch('job', { command: SLEEP })));
    expect(handles.map(({ alreadyLaunched }) => alreadyLaunched)).toEqual([false, true, true, true]);
    expect(new Set(handles.map(({ pid }) => pid)).size).toBe(1);
    await handles[1][Symbol.asyncDispose]();
    expect(await owner.list()).toEqual(['job']);
  });

  test('status answers in the order of the questions', async () => {
    const delays = [100, 0];
    const owner = containerizer({ isolators: [{ name: 'slow', status: () => sleep(delays.shift()) }] });
    await owner.launch('job', { command: SLEEP });
    const order = [];
    await Promise.all([1, 2].map((index) => owner.status('job').then(() => order.push(index))));
    expect(order).toEqual([1, 2]);
  });

  test('an id can be used again at once', async () => {
    const owner = containerizer({ workDir: scratchDirectory() });
    for (const code of [1, 2, 3]) {
      await owner.launch('job', { command: sh(`exit ${code}`) });
      expect((await owner.wait('job')).exitCode).toBe(code);
    }
  });
});

describe('Containerizer', () => {
  test('an unknown id', async () => {
    const owner = containerizer();
    for (const call of ['usage', 'status'])
      await expect(owner[call]('x')).rejects.toMatchObject({ code: 'UNKNOWN_CONTAINER' });
    const answers = [
      owner.wait('x'),
      owner.destroy('x'),
      owner.kill('x'),
      owner.update('x', { limits: { cpus: 1 } }),
    ];
    expect(await Promise.all(answers)).toEqual([undefined, undefined, false, undefined]);
  });

  test.for([
    '../x',
    'a/b',
    '',
    '.',
    'a..b',
    'a b',
    'a\\b',
    'a\nb',
    'a\0',
    'é'.repeat(122),
    'tasks',
    'a.b.c.d.e.f.g.h.i',
    7,
  ])('the id %j never reaches the file system', async (id) => {
    const workDir = `${scratchDirectory()}/work`;
    const owner = new Containerizer({ workDir });
    for (const call of [
      () => owner.launch(id, { command: SLEEP }),
      () => owner.remove(id),
      () => owner.destroy(id),
    ]) {
      await expect(call()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    }
    expect(existsSync(workDir)).toBe(false);
  });

  test('odd ids that are valid work, and one like a v2 control file has no parent', async () => {
    const owner = containerizer({ workDir: scratchDirectory() });
    const long = 'x'.repeat(242);
    for (const id of ['leaf', '-rf', '"é$\'', long, `${long}.${long}`])
      await owner.launch(id, { command: SLEEP, shareCgroups: false });
    await expect(owner.launch('memory.max', { command: SLEEP })).rejects.toThrow(
      /parent "memory" does not exist/,
    );
    expect(await owner.list()).toHaveLength(5);
  });

  test('kill signals only the first process, and a termination waits to be claimed', async () => {
    const owner = containerizer();
    const script = 'sleep 600 & trap "kill -0 $! && exit 5" USR1; echo; wait';
    const { stdout } = await owner.launch('job', { command: sh(script), stdio: 'pipe' });
    await eventually(() => stdout.read());
    await owner.kill('job', 'SIGUSR1');
    await eventually(async () => (await owner.list()).length === 0);
    expect(await owner.wait('job')).toMatchObject({ exitCode: 5, leftoverProcesses: 1 });
    expect(await owner.wait('job')).toBeUndefined();
  });

  test("a container gets none of the owner's environment, and output can be read after it ends", async () => {
    const job = await containerizer().launch('job', { command: ['env'], env: { A: 'b' }, stdio: 'pipe' });
    await job.wait();
    expect((await job.stdout.toArray()).join('')).toMatch(/^PATH=\S+\nA=b\n$/);
  });

  test('await using destroys a container, and closes a containerizer', async () => {
    let pids: number[];
    {
      await using owner = new Containerizer();
      {
        await using job = await owner.launch('a', { command: SLEEP });
        pids = [job.pid, (await owner.launch('b', { command: SLEEP })).pid];
      }
      expect(pids.map(isAlive)).toEqual([false, true]);
    }
    expect([pids.map(isAlive), cgroupsOwnedBy(process.pid)]).toEqual([[false, false], []]);
  });

  test.for(['exits', 'is killed'])(
    'without a work directory, containers die when their owner %s',
    async (how) => {
      const { child, printed } = startProcess(
        nodeProgram(`
        const owner = new isometer.Containerizer();
        const pids = [];
        for (const id of ['a', 'a.b', 'c']) pids.push((await owner.launch(id, { command: ['sleep', '600'] })).pid);
        console.log(pids.join(' '));
        ${how === 'exits' ? '' : 'await owner.wait("a");'}`),
      );
      const pids = (await printed(/(\d+) (\d+) (\d+)\n/)).slice(1).map(Number);
      if (how !== 'exits') child.kill('SIGKILL');
      await eventually(() => !pids.some(isAlive) && cgroupsOwnedBy(child.pid).length === 0);
    },
  );
});

test('the example isolator ends a container that fills its directory, and removes it', async () => {
  const TMPDIR = scratchDirectory();
  const example = [process.execPath, `${projectRoot}/examples/scratch-isolator.js`];
  const { stdout } = await startProcess(example, { env: { ...process.env, TMPDIR } }).ended;
  expect([stdout, readdirSync(TMPDIR)]).toEqual(['scratch: Scratch space is full (SIGKILL)\n', []]);
});

test("a container's output is closed to other users", async () => {
  const workDir = scratchDirectory();
  await (await containerizer({ workDir }).launch('job', { command: ['true'] })).wait();
  for (const name of ['stdout', 'stderr'])
    expect(statSync(`${workDir}/sandboxes/job/${name}`).mode & 0o007).toBe(0);
});

test('remove deletes a sandbox that holds read-only directories', async () => {
  const workDir = scratchDirectory();
  const owner = containerizer({ workDir });
  await (await owner.launch('job', { command: sh('mkdir -p a/b && touch a/b/c && chmod 500 a/b a') })).wait();
  await owner.remove('job');
  expect(readdirSync(`${workDir}/sandboxes`)).toEqual([]);
});
