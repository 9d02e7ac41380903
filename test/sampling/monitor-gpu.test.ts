import { expect, onTestFinished, test } from 'vitest';
import { monitor } from '../../lib/index.js';
import { containerizer, needCgroups, SLEEP } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { NO_SUCH_PID, useNvml, uuidOf } from '../support/nvml.js';

const me = process.pid;

/** The rows so far, and a way to wait for a later one. */
function watch(targets, options) {
  const watching = monitor(targets, options);
  onTestFinished(() => watching.close());
  const rows = [];
  void (async () => {
    for await (const batch of watching) rows.push(...batch.rows());
  })();
  const next = (isWanted) => {
    const from = rows.length;
    return eventually(() => rows.slice(from).find(isWanted));
  };
  return { rows, next };
}

test("a tree's rows have its own use, and a GPU's rows the whole device's", async () => {
  useNvml(`gpu 0 util=75 power=90000 energy=5000000 since=${Date.now()} used=0\ngpu 1 temp=na
    proc 0 pid=${me} mem=1000 sm=25\nproc 0 pid=${NO_SUCH_PID} mem=30 sm=50`);
  const targets = [{ pid: me }, { gpu: 0 }, { gpu: uuidOf(1) }, { gpu: 9 }];
  const { next } = watch(targets, { interval: '200ms', metrics: ['cpu', 'gpu', 'gpuDevice'] });
  const tree = await next((row) => row.gpu);
  expect(tree).toMatchObject({
    gpu: { memoryBytes: 1000, utilizationPercent: 25 },
    target: { kind: 'tree' },
  });
  expect(tree.gpuDevice).toBeUndefined();

  const device = await next((row) => row.target.name === 'GPU 0' && row.gpuDevice?.energyJoules > 0);
  expect(device.gpuDevice).toMatchObject({
    utilizationPercent: 75,
    memoryUsedBytes: 1030,
    unattributedMemoryBytes: 30,
  });
  expect(device.gpuDevice.energyJoules).toBeLessThanOrEqual(90 * (device.timeSeconds + 0.2));
  expect([device.gpu, device.cpu]).toEqual([undefined, undefined]);

  const other = await next((row) => row.target.name === uuidOf(1) && row.gpuDevice);
  expect(other.unavailable['gpuDevice.temperatureCelsius']).toMatch(/does not support/);
  await next((row) => /there is no GPU 9/.test(row.unavailable['gpuDevice.powerWatts']));
});

test('a cgroup has the GPU use of its members', async (context) => {
  needCgroups(context, 'pids');
  const nvml = useNvml('gpu 0');
  const { pid, target } = await containerizer().launch('job', { command: SLEEP, limits: { pids: 10 } });
  nvml.set(`gpu 0\nproc 0 pid=${pid} mem=64\nproc 0 pid=${me} mem=1`);
  const { next } = watch({ cgroup: target.cgroups.pids.path }, { interval: '200ms', metrics: ['gpu'] });
  expect((await next((row) => row.gpu?.memoryBytes)).gpu.memoryBytes).toBe(64);
});

test('CPU rows go on while NVML hangs, GPU values are not repeated, and they come back after', async () => {
  const scenario = (bytes: number) => `gpu 0\nproc 0 pid=${me} mem=${bytes}`;
  const nvml = useNvml(scenario(1));
  const { next } = watch({ pid: me }, { interval: '200ms', metrics: ['cpu', 'gpu'] });
  await next((row) => row.gpu);
  nvml.set(`${scenario(1)}\nhang * 0 600000`);
  const hung = await next((row) => /GPU 0: reading it took over/.test(row.unavailable['gpu.memoryBytes']));
  expect([hung.cpu.userSeconds > 0, hung.gpu]).toEqual([true, undefined]);
  nvml.set(scenario(2));
  expect((await next((row) => row.gpu?.memoryBytes)).gpu.memoryBytes).toBe(2);
});

test('a value that JavaScript was too busy to renew is absent', async () => {
  useNvml(`gpu 0\nproc 0 pid=${me} mem=1`);
  const { next } = watch({ pid: me }, { interval: '200ms', metrics: ['gpu'] });
  await next((row) => row.gpu);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
  expect((await next((row) => /too old/.test(row.unavailable['gpu.memoryBytes']))).gpu).toBeUndefined();
});

test('GPU columns keep a slower pace than a fast monitor', () => {
  useNvml('gpu 0');
  using fast = monitor({ pid: me }, { interval: '10ms', metrics: ['memory.rssBytes', 'gpu.memoryBytes'] });
  expect(fast.columns.map(({ intervalSeconds }) => intervalSeconds)).toEqual([0.01, 0.2]);
});

test.for([-1, 0.5, '0', null])('%s is refused as a GPU', (gpu) => {
  expect(() => monitor({ gpu })).toThrow(/is not a GPU. Give an index/);
});
