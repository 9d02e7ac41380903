import { spawnSync } from 'node:child_process';
import { mkdirSync, rmdirSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { restrictDevices } from '../../../lib/cgroup/limits/devices.js';
import { run } from '../../../lib/index.js';
import { GPU_DEVICES } from '../../../lib/isolators/gpu/device-nodes.js';
import { containerizer, firstLine, needCgroups, parentCgroups, SLEEP, sh } from '../../support/containers.js';
import { need } from '../../support/needs.js';
import { isometer } from '../../support/node-process.js';
import { workload } from '../../support/programs.js';
import { FIRST, fakeGpuNodes, gpusOf, PRINT_GPUS, SCENARIO, SECOND, THIRD } from './machine.js';

const outputOf = async (command, options = {}) =>
  (await run(command, { stdio: 'pipe', ...options })).stdout.trim();

async function launchedOutput(owner, id, config) {
  const handle = await owner.launch(id, { ...config, stdio: ['ignore', 'pipe'] });
  const line = await firstLine(handle.stdout);
  await handle.wait();
  return line;
}

test('a run opens the GPUs that it was given, and no other', async (context) => {
  const { probe } = fakeGpuNodes(context);
  expect(await outputOf(probe, { limits: { gpus: 0 } })).toBe('EPERM EPERM EPERM');
  expect(await outputOf(probe, { limits: { gpus: 2 } })).toBe('open open EPERM');
  expect(await outputOf(PRINT_GPUS, { limits: { gpus: 2 } })).toBe(`${FIRST},${SECOND}`);
  expect(await isometer(['run', '-q', '--gpus', '1', '--', ...probe]).ended).toMatchObject({
    code: 0,
    stdout: 'open EPERM EPERM\n',
  });
});

test('a run that names no GPUs keeps the access and the environment of its caller', async (context) => {
  const { probe } = fakeGpuNodes(context);
  expect(await outputOf(probe)).toBe('open open open');
  expect(await outputOf(PRINT_GPUS, { env: { CUDA_VISIBLE_DEVICES: '2' } })).toBe('2');
});

test('a container with no GPUs opens none, not even one that NVML does not list, and all else', async (context) => {
  const { probe, node } = fakeGpuNodes(context);
  const owner = containerizer();
  const others = ['nvidiactl', 'nvidia-modeset', 'nvidia-uvm', 'otherMajor', 'block'].map(node);
  expect(await launchedOutput(owner, 'a', { command: [...probe, node('nvidia9')] })).toBe(
    'EPERM EPERM EPERM EPERM',
  );
  expect(await launchedOutput(owner, 'b', { command: [probe[0], ...others, '/dev/null'] })).toBe(
    'open open open open open open',
  );
  expect(await launchedOutput(owner, 'c', { command: PRINT_GPUS })).toBe('');
});

test('access follows updates, which take the lowest minors back and free them', async (context) => {
  const { prober } = fakeGpuNodes(context);
  const owner = containerizer();
  const [a, b] = [prober(), prober()];
  await owner.launch('a', { command: a.command });
  const resize = async (gpus) => {
    await owner.update('a', { limits: { gpus } });
    return a.ask();
  };
  expect(await resize(1)).toBe('open EPERM EPERM');
  expect(await resize(3)).toBe('open open open');
  expect(await resize(1)).toBe('EPERM EPERM open');
  await owner.launch('b', { command: b.command, limits: { gpus: 2 } });
  expect(await b.ask()).toBe('open open EPERM');
  await expect(resize(2)).rejects.toMatchObject({ code: 'GPUS_BUSY' });
  expect([await a.ask(), await gpusOf(owner, 'a')]).toEqual(['EPERM EPERM open', [THIRD]]);
  expect(await resize(0)).toBe('EPERM EPERM EPERM');
});

test('an update that another isolator fails leaves the container the very GPUs that it had', async (context) => {
  const { prober } = fakeGpuNodes(context);
  const picky = {
    name: 'picky',
    update(_id, { limits }) {
      if (limits.gpus !== 2) throw new Error('no');
    },
  };
  const owner = containerizer({ isolators: [picky] });
  const { command, ask } = prober();
  await owner.launch('a', { command, limits: { gpus: 2 } });
  for (const gpus of [3, 0]) {
    await expect(owner.update('a', { limits: { gpus } })).rejects.toMatchObject({ code: 'UPDATE_FAILED' });
    expect(await ask()).toBe('open open EPERM');
    expect(await outputOf(PRINT_GPUS, { limits: { gpus: 1 } })).toBe(THIRD);
  }
});

test('a GPU that stops answering stays open to its holder', async (context) => {
  const { prober, nvml } = fakeGpuNodes(context);
  const owner = containerizer();
  const { command, ask } = prober();
  await owner.launch('a', { command, limits: { gpus: 2 } });
  nvml.set(`${SCENARIO}\nfail * 2 15`);
  await owner.update('a', { limits: { gpus: 3 } });
  expect(await ask()).toBe('open open open');
});

test.for([true, false])(
  "a nested container has its root's GPUs (shareCgroups: %s)",
  async (shareCgroups, context) => {
    const { prober } = fakeGpuNodes(context);
    const owner = containerizer();
    const warnings = [];
    owner.on('warning', (message) => warnings.push(message));
    const { command, ask } = prober();
    await owner.launch('a', { command: SLEEP, limits: { gpus: 1 } });
    await owner.launch('a.b', { command, shareCgroups });
    expect(await ask()).toBe('open EPERM EPERM');
    await owner.update('a', { limits: { gpus: 2 } });
    expect(await ask()).toBe('open open EPERM');
    expect(await launchedOutput(owner, 'a.b.c', { command: PRINT_GPUS })).toBe(`${FIRST},${SECOND}`);

    const refusal = 'Not supported for nested containers';
    await expect(owner.update('a.b', { limits: { gpus: 1 } })).rejects.toThrow(refusal);
    await expect(owner.launch('a.c', { command: SLEEP, shareCgroups, limits: { gpus: 1 } })).rejects.toThrow(
      refusal,
    );
    await owner.update('a.b', { limits: { timeout: '1h' } });
    const usage = await owner.usage('a.b');
    expect([usage.unavailable['gpu/nvidia'], usage.processes]).toEqual([expect.stringContaining(refusal), 1]);

    await owner.destroy('a.b');
    expect(await outputOf(PRINT_GPUS, { limits: { gpus: 1 } })).toBe(THIRD);
    expect(warnings).toEqual([]);
  },
);

/** A cgroup of the test's own and a child of it, with a way to probe from inside the child. */
function makeCgroups(parent, prepare: (outer: string) => void) {
  const outer = `${parent.path}/test-${process.pid}`;
  mkdirSync(outer);
  onTestFinished(() => rmdirSync(outer));
  prepare(outer);
  const cgroup = { ...parent, path: `${outer}/inner` };
  mkdirSync(cgroup.path);
  onTestFinished(() => rmdirSync(cgroup.path));
  const inside = (command: string[]) => {
    const [program, ...args] = sh('echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup.path, ...command);
    return spawnSync(program, args, { encoding: 'utf8' }).stdout.trim();
  };
  return { cgroup, inside };
}

describe('on v1, beneath a cgroup that denies by default', () => {
  function beneath(context, rules: string[]) {
    need(context, 'v1:devices', 'every-device');
    return makeCgroups(parentCgroups.parents.devices, (outer) => {
      writeFileSync(`${outer}/devices.deny`, 'a');
      for (const rule of rules) writeFileSync(`${outer}/devices.allow`, rule);
    });
  }

  test.for([
    ['a wildcard', ['c 195:* rwm']],
    ['each by its number', ['c *:* m', 'c 195:2 rw', 'c 195:5 rw', 'c 195:7 rw', 'c 195:255 rw']],
  ])(
    'GPUs that are allowed by %s are still closed, and nothing else is opened',
    async ([, rules], context) => {
      const { probe, node } = fakeGpuNodes(context);
      const { cgroup, inside } = beneath(context, rules);
      const command = [...probe, node('nvidiactl'), node('otherMajor')];
      await restrictDevices(cgroup, GPU_DEVICES, [5]);
      expect(inside(command)).toBe('EPERM open EPERM open EPERM');
      await restrictDevices(cgroup, GPU_DEVICES, [2, 7]);
      expect(inside(command)).toBe('open EPERM open open EPERM');
    },
  );

  test('a rule for every character device has no exceptions, so it is refused', async (context) => {
    fakeGpuNodes(context);
    const { cgroup } = beneath(context, ['c *:* rwm']);
    await expect(restrictDevices(cgroup, GPU_DEVICES, [])).rejects.toThrow(/inherits the rule "c \*:\* rwm"/);
  });
});

describe('on v2', () => {
  function beneath(context, attachFlags?: number) {
    needCgroups(context, 'unified');
    need(context, 'device-programs');
    return makeCgroups(parentCgroups.parents.unified, (outer) => {
      if (attachFlags === undefined) return;
      const attached = spawnSync(workload('deny-major'), [outer, '121', `${attachFlags}`]);
      expect(attached.status).toBe(0);
    });
  }

  test('each program replaces the last, and the one above still runs', async (context) => {
    const { probe, node } = fakeGpuNodes(context);
    const { cgroup, inside } = beneath(context, 2);
    // More than the 64 that a cgroup can have at once.
    for (let round = 0; round < 70; round++) await restrictDevices(cgroup, GPU_DEVICES, [round % 2 ? 5 : 2]);
    expect(inside([...probe, ...['nvidiactl', 'block', 'otherMajor'].map(node)])).toBe(
      'EPERM open EPERM open open EPERM',
    );
  });

  test('a program above that ours would displace is left in force', async (context) => {
    const { probe, node } = fakeGpuNodes(context);
    const { cgroup, inside } = beneath(context, 1);
    await expect(restrictDevices(cgroup, GPU_DEVICES, [])).rejects.toThrow('would displace');
    expect(inside([probe[0], node('otherMajor')])).toBe('EPERM');
  });
});
