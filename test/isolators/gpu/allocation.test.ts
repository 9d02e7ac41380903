// These need no root: where access cannot be enforced, they allocate by the environment.
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Containerizer, run } from '../../../lib/index.js';
import { discoverPool } from '../../../lib/isolators/gpu/pool.js';
import {
  containerizer,
  isAlive,
  parentPidOf,
  SLEEP,
  scratchDirectory,
  sh,
} from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { need } from '../../support/needs.js';
import { CLI, isometer, startProcess } from '../../support/node-process.js';
import { FIRST, fakeGpus, gpusOf, PRINT_GPUS, SCENARIO, SECOND, THIRD } from './machine.js';

const gpu = { allowUnenforced: true };
const HOLD = sh('echo "$$ $CUDA_VISIBLE_DEVICES."; exec sleep 600');
const runArguments = (gpus, ...flags) => [
  'run',
  '-q',
  '--gpus',
  `${gpus}`,
  '--gpus-unenforced',
  ...flags,
  '--',
  ...HOLD,
];
const take = async (gpus, options = {}) =>
  (await run(PRINT_GPUS, { limits: { gpus }, gpu, stdio: 'pipe', ...options })).stdout.trim();
const isFree = (gpus) => take(gpus).catch(() => false);

async function holding(started) {
  const [, pid, uuids] = await started.printed(/^(\d+) (.*)\.$/m);
  onTestFinished(() => void (isAlive(Number(pid)) && process.kill(Number(pid), 'SIGKILL')));
  return { ...started, pid: Number(pid), uuids };
}

describe('the pool', () => {
  test('is every GPU, lowest minor first, or those that are listed', async () => {
    fakeGpus();
    expect((await discoverPool({})).usable.map(({ uuid }) => uuid)).toEqual([FIRST, SECOND, THIRD]);
    expect(await take(2, { gpu: { ...gpu, count: 2, devices: [0, 2] } })).toBe(`${SECOND},${THIRD}`);
    await expect(take(1, { gpu: { ...gpu, count: 0 } })).rejects.toThrow('the pool has 0');
    await expect(take(4)).rejects.toMatchObject({ code: 'GPU_UNAVAILABLE' });
    await expect(take(1, { gpu: { ...gpu, count: 4, devices: [0, 1, 2, 3] } })).rejects.toThrow(
      'the driver counts 3',
    );
  });

  test('leaves out a GPU that is lost or in MIG mode', async () => {
    fakeGpus(`${SCENARIO}\nfail * 1 15\ngpu 2 mig=1`);
    expect(await take(1)).toBe(THIRD);
    await expect(take(2)).rejects.toThrow('MIG');
  });

  test.for([
    [{ devices: [0] }, 'needs a count'],
    [{ count: 0, devices: [0] }, 'needs a count above 0'],
    [{ count: 1 }, 'needs devices'],
    [{ count: 2, devices: [0] }, 'count is 2, but devices lists 1'],
    [{ count: 2, devices: [1, 1] }, 'twice'],
    [{ count: 1, devices: '0' }, 'list of indices'],
    [{ count: 0.5 }, "The 'gpus' resource must be an unsigned integer"],
    [{ allowUnenforced: 'no' }, 'true or false'],
  ])('cannot be %j', ([options, message]) => {
    expect(() => new Containerizer({ gpu: options })).toThrow(message);
  });
});

test.for([0.1, -1, '1.5', 'all', Infinity, null])('%s GPUs are refused', async (gpus) => {
  await expect(run(['true'], { limits: { gpus } })).rejects.toThrow(
    "The 'gpus' resource must be an unsigned integer",
  );
});

test('GPUs are refused when the isolator is off', async () => {
  expect(() => new Containerizer({ isolation: 'posix/cpu', gpu: { count: 1, devices: [0] } })).toThrow(
    'Add gpu/nvidia',
  );
  const owner = containerizer({ isolation: 'posix/cpu' });
  await expect(owner.launch('a', { command: SLEEP, limits: { gpus: 1 } })).rejects.toThrow('Add gpu/nvidia');
});

test('with no driver, asking for a GPU is an error, and containers are as they were', async (context) => {
  need(context, 'no:nvidia-driver');
  const owner = containerizer();
  await expect(run(['true'], { limits: { gpus: 1 } })).rejects.toMatchObject({ code: 'GPU_UNAVAILABLE' });
  const { pid } = await owner.launch('a', { command: SLEEP });
  await expect(owner.update('a', { limits: { gpus: 1 } })).rejects.toMatchObject({ code: 'GPU_UNAVAILABLE' });
  const devicesOf = (who) => /:devices:.*/.exec(readFileSync(`/proc/${who}/cgroup`, 'utf8'))?.[0];
  expect([await gpusOf(owner, 'a'), devicesOf(pid)]).toEqual([undefined, devicesOf('self')]);
  expect(readFileSync(`/proc/${pid}/environ`, 'utf8')).not.toContain('CUDA');
});

describe('where access cannot be enforced', () => {
  test('GPUs are refused, unless the user opts in', async () => {
    fakeGpus();
    expect(await isometer(['run', '--no-cgroup', '--gpus', '1', '--', 'true']).ended).toMatchObject({
      code: 125,
      stderr: expect.stringMatching(/cannot enforce access to GPUs.*--gpus-unenforced/),
    });
    expect(await run(PRINT_GPUS, { limits: { gpus: 1 }, gpu, cgroup: false, stdio: 'pipe' })).toMatchObject({
      stdout: `${FIRST}\n`,
      warnings: [expect.stringContaining('CUDA_VISIBLE_DEVICES alone')],
    });
  });

  test('a container with none is refused only if the isolator was named', async () => {
    fakeGpus();
    const named = containerizer({ cgroup: false, isolation: 'gpu/nvidia' });
    await expect(named.launch('a', { command: SLEEP })).rejects.toMatchObject({
      code: 'LIMIT_UNENFORCEABLE',
    });
    const owner = containerizer({ cgroup: false });
    const warnings = [];
    owner.on('warning', (message) => warnings.push(message));
    for (const id of ['a', 'b']) await owner.launch(id, { command: SLEEP });
    expect(warnings).toEqual([expect.stringContaining('can open every GPU')]);
  });

  test('a GPU cannot be taken back', async () => {
    fakeGpus();
    const owner = containerizer({ cgroup: false, gpu });
    await owner.launch('a', { command: SLEEP, limits: { gpus: 3 } });
    await expect(owner.update('a', { limits: { gpus: 1 } })).rejects.toThrow('not enforced');
    await expect(take(1)).rejects.toMatchObject({ code: 'GPUS_BUSY' });
  });
});

test('a missing control device is made by nvidia-modprobe, or reported', async () => {
  const { root } = fakeGpus();
  rmSync(`${root}/dev/nvidia-uvm`);
  const owner = containerizer({ isolation: 'gpu/nvidia', gpu });
  const launch = () => owner.launch('a', { command: SLEEP, limits: { gpus: 3 } });
  await expect(launch()).rejects.toThrow(/nvidia-uvm, which does not exist/);
  mkdirSync(`${root}/usr/bin`, { recursive: true });
  writeFileSync(`${root}/usr/bin/nvidia-modprobe`, `#!/bin/sh\necho "$@" > '${root}/dev/nvidia-uvm'`, {
    mode: 0o755,
  });
  await launch();
  expect(readFileSync(`${root}/dev/nvidia-uvm`, 'utf8')).toBe('-u -c 0\n');
});

test('launches at the same moment, from two containerizers, never share a GPU', async () => {
  fakeGpus();
  const owners = [containerizer({ gpu }), containerizer({ gpu })];
  const race = (count, gpus) =>
    Promise.all(
      Array.from({ length: count }, async (_, index) => {
        const [owner, id] = [owners[index % 2], `job-${index}`];
        const handle = await owner.launch(id, { command: SLEEP, limits: { gpus } }).catch((error) => error);
        return handle.code ? { got: handle.code } : { got: `${await gpusOf(owner, id)}`, handle };
      }),
    );
  const singles = await race(6, 1);
  expect(singles.map(({ got }) => got).sort()).toEqual(
    [FIRST, SECOND, THIRD, ...Array(3).fill('GPUS_BUSY')].sort(),
  );
  await Promise.all(singles.map(({ handle }) => handle?.destroy()));
  const pairs = await race(4, 2);
  expect(pairs.map(({ got }) => got).sort()).toEqual([`${FIRST},${SECOND}`, ...Array(3).fill('GPUS_BUSY')]);
  expect(await take(1)).toBe(THIRD);
});

test('a launch that fails gives its GPUs back', async () => {
  fakeGpus();
  await expect(run(['/no/such/program'], { limits: { gpus: 3 }, gpu })).rejects.toThrow('not found');
  expect(await take(3)).toBe(`${FIRST},${SECOND},${THIRD}`);
});

describe('separate commands', () => {
  test('never pick the same GPU, and one that is killed frees its own', async () => {
    fakeGpus();
    const runs = await Promise.all([1, 2, 3].map(() => holding(isometer(runArguments(1)))));
    expect(runs.map(({ uuids }) => uuids).sort()).toEqual([FIRST, SECOND, THIRD].sort());
    await expect(take(1)).rejects.toMatchObject({ code: 'GPUS_BUSY' });
    runs[1].child.kill('SIGKILL');
    expect(await eventually(() => isFree(1))).toBe(runs[1].uuids);
    expect(isAlive(runs[1].pid)).toBe(false);
  });

  test('of different users share the claims, whoever made the files', async (context) => {
    need(context, 'other-users');
    const { nvml, root } = fakeGpus();
    chmodSync(nvml.directory, 0o755);
    const as = (uid, command) =>
      startProcess(
        sh(`umask 077; exec setpriv --reuid=${uid} --regid=${uid} --clear-groups "$@"`, '-', ...command),
        {
          cwd: root,
        },
      );
    const first = await holding(as(65534, [...CLI, ...runArguments(1)]));
    const second = await holding(as(65533, [...CLI, ...runArguments(1)]));
    expect([first.uuids, second.uuids, await take(1)]).toEqual([FIRST, SECOND, THIRD]);
    process.kill(first.pid, 'SIGKILL');
    await first.ended;
    expect((await holding(as(65533, [...CLI, ...runArguments(2)]))).uuids).toBe(`${FIRST},${THIRD}`);
  });

  test('a workload whose command and launcher were both killed keeps its GPUs until it ends', async () => {
    fakeGpus();
    const { child, pid } = await holding(isometer(runArguments(3, '--no-cgroup')));
    const launcher = parentPidOf(pid);
    child.kill('SIGSTOP');
    process.kill(launcher, 'SIGKILL');
    child.kill('SIGKILL');
    await eventually(() => !isAlive(launcher));
    await expect(take(1)).rejects.toMatchObject({ code: 'GPUS_BUSY' });
    process.kill(pid, 'SIGKILL');
    await eventually(() => isFree(3));
  });
});

test('a lock file with nonsense in it is free, and one that is a link is not followed', async () => {
  const { lockDir } = fakeGpus();
  mkdirSync(lockDir);
  writeFileSync(`${lockDir}/${FIRST}.lock`, '{"pid":');
  expect(await take(1)).toBe(FIRST);
  const other = `${scratchDirectory()}/other`;
  writeFileSync(other, 'kept');
  symlinkSync(other, `${lockDir}/${SECOND}.lock`);
  await expect(take(2)).rejects.toThrow('cannot claim GPUs');
  expect([readFileSync(other, 'utf8'), await take(1)]).toEqual(['kept', FIRST]);
});

test('a lock directory that is a link is refused, since any user could have made it', async () => {
  const { lockDir } = fakeGpus();
  const elsewhere = scratchDirectory();
  symlinkSync(elsewhere, lockDir);
  await expect(take(1)).rejects.toThrow('cannot claim GPUs');
  expect(readdirSync(elsewhere)).toEqual([]);
});

test("another's stray entry in the lock directory does not fail an update", async () => {
  const { lockDir } = fakeGpus();
  const owner = containerizer({ gpu });
  await owner.launch('a', { command: SLEEP, limits: { gpus: 1 } });
  mkdirSync(`${lockDir}/GPU-stray.lock`);
  const outcome = await owner.update('a', { limits: { gpus: 2 } }).catch((error) => error.message);
  expect([outcome, await gpusOf(owner, 'a')]).toEqual([undefined, [FIRST, SECOND]]);
});
