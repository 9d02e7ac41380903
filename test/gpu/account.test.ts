import { expect, test } from 'vitest';
import { GpuAccount } from '../../lib/gpu/account.js';
import { isInCgroups, isProcess } from '../../lib/gpu/membership.js';
import { ProcessLoads } from '../../lib/gpu/process-loads.js';

const because = (message: string) => ({ kind: 'error', message });
const gpuAt = (index: number) => ({ index, uuid: `GPU-${index}`, migEnabled: false });
const own = (memoryBytes, utilizationPercent, isSettled = true) => ({
  pid: 7,
  origin: { lineage: [7] },
  memoryBytes,
  utilizationPercent,
  isSettled,
});

function reading(seconds: number, { index = 0, clients = [], energyJoules = because('none'), ...levels }) {
  const all = { utilizationPercent: 0, memoryUsedBytes: 0, powerWatts: 100, ...levels };
  return {
    index,
    gpu: gpuAt(index),
    atMs: seconds * 1000,
    levels: all,
    energyJoules,
    throttleMask: 0,
    hasFault: false,
    clients,
  };
}

function usageOf(snapshots, granted = []) {
  const account = new GpuAccount(isProcess(7));
  for (const snapshot of snapshots) account.note([snapshot].flat(), granted);
  return account.usageSoFar();
}

test('means are weighted by time, and only the time on the GPU counts', () => {
  const { gpu } = usageOf([
    reading(0, { energyJoules: 0 }),
    reading(10, { energyJoules: 1000, clients: [own(5, 100)] }),
    reading(10.75, { energyJoules: 1075, utilizationPercent: 100, clients: [own(9, 80)] }),
    reading(11, { energyJoules: 1100, utilizationPercent: 20, clients: [own(2, 0)] }),
    reading(12, { energyJoules: 1150 }),
    reading(50, { energyJoules: 9000 }),
  ]);
  expect(gpu).toMatchObject({ memoryBytes: 0, peakMemoryBytes: 9, meanUtilizationPercent: 60 });
  expect(gpu.devices).toMatchObject([{ measuredSeconds: 2, energyJoules: 150, meanUtilizationPercent: 40 }]);
});

test('memory that moves between GPUs is not counted twice', () => {
  const clients = [own(10, 0)];
  const snapshots = [
    [reading(0, {}), reading(0, { index: 1, clients })],
    [reading(1, { clients }), reading(1, { index: 1 })],
  ];
  expect(usageOf(snapshots).gpu.peakMemoryBytes).toBe(10);
});

test('energy comes from power where the counter is missing or starts again', () => {
  const joules = (...snapshots) => usageOf(snapshots, ['GPU-0']).gpu.devices[0].energyJoules;
  expect(joules(reading(0, { powerWatts: 100 }), reading(2, { powerWatts: 200 }))).toBe(300);
  expect(joules(...[500, 600, 3].map((energyJoules, at) => reading(at, { energyJoules })))).toBe(200);
  expect(joules(reading(0, {}), reading(60, {}))).toBeUndefined();
  const failed = reading(1, { powerWatts: because('failed') });
  expect(joules(reading(0, { energyJoules: 0 }), failed, reading(9, { energyJoules: 70 }))).toBe(70);
});

test('use too brief for the driver to sample is absent, not 0', () => {
  const brief = usageOf(
    [0, 1, 2, 3].map((at) => reading(at, { clients: at === 1 ? [own(5, 0, false)] : [] })),
    ['GPU-0'],
  );
  expect([brief.gpu.peakMemoryBytes, brief.gpu.meanUtilizationPercent]).toEqual([5, undefined]);
  const unseen = usageOf([reading(0, { energyJoules: 5 }), reading(0.05, { energyJoules: 5 })], ['GPU-0']);
  expect(Object.keys(unseen.unavailable)).toEqual([
    'gpu.peakMemoryBytes',
    'gpu.meanUtilizationPercent',
    'gpu.devices.0.energyJoules',
    'gpu.devices.0.meanUtilizationPercent',
  ]);
});

test('memory that the driver never knew has no peak', () => {
  const { gpu, unavailable } = usageOf([
    reading(0, { clients: [own(because('unknown'), 0)] }),
    reading(1, {}),
  ]);
  expect([gpu.peakMemoryBytes, unavailable['gpu.peakMemoryBytes']]).toEqual([undefined, 'unknown']);
});

test('a sum is absent while a GPU that is part of it cannot be read', () => {
  const clients = [own(10, 50)];
  const lost = { index: 1, gpu: gpuAt(1), failure: because('lost') };
  const { gpu } = usageOf([
    [reading(0, { clients }), reading(0, { index: 1, clients })],
    [reading(1, { clients }), lost],
  ]);
  expect([gpu.memoryBytes, gpu.peakMemoryBytes]).toEqual([undefined, 20]);
});

test('a granted GPU that has never answered makes the sums absent', () => {
  const lost = { index: 1, gpu: undefined, failure: because('lost') };
  const sums = (clients, granted) => {
    const snapshots = [0, 1, 2].map((at) => [reading(at, { clients }), lost]);
    const { gpu } = usageOf(snapshots, granted);
    return [gpu.memoryBytes, gpu.peakMemoryBytes, gpu.meanUtilizationPercent];
  };
  for (const clients of [[], [own(10, 50)]])
    expect(sums(clients, ['GPU-0', 'GPU-1'])).toEqual([undefined, undefined, undefined]);
  expect(sums([own(10, 50)], ['GPU-0'])).toEqual([10, 10, 50]);
  expect(usageOf([[reading(0, {}), lost]], ['GPU-1']).unavailable.gpu).toMatch(/^GPU-1 does not answer/);
});

test("a process's load lasts for the driver's period, and nonsense is dropped", () => {
  const loads = new ProcessLoads();
  const EPOCH_MS = 1e12;
  const loadAt = (atMs: number, pids: number[], ...samples: [atMs: number, percent: number][]) => {
    const epochMs = EPOCH_MS + atMs;
    const stamped = samples.map(([ms, percent]) => ({
      pid: 7,
      epochMicroseconds: (EPOCH_MS + ms) * 1000,
      percent,
    }));
    loads.update(pids, stamped, atMs, { since: loads.since(epochMs), epochMs });
    return pids.map((pid) => loads.of(pid).utilizationPercent)[0];
  };
  loadAt(0, []);
  expect(loadAt(200, [7])).toEqual({ kind: 'gpu-not-sampled' });
  expect(loadAt(400, [7], [350, 40])).toBe(40);
  expect(loadAt(600, [7], [550, 4000], [1e9, 10], [100, 10])).toBe(40);
  expect(loadAt(1000, [7], [850, 60])).toBe(60);
  expect(loadAt(1400, [7])).toBe(60);
  expect(loadAt(1800, [7])).toBe(0);
});

test('a cgroup has the processes beneath it, in its own hierarchy only', () => {
  const layout = [{ version: 1, mount: '/cg/cpu', root: '/pod', controllers: ['cpu', 'cpuacct'] }];
  const isMember = isInCgroups({ cpu: { path: '/cg/cpu/job', version: 1, hierarchy: '/cg/cpu' } }, layout);
  const texts = [
    '3:cpu,cpuacct:/pod/job',
    '3:cpu,cpuacct:/pod/job/a:b',
    '3:cpu,cpuacct:/pod/job2',
    '0::/pod/job',
  ];
  expect(texts.map((text) => isMember({ cgroups: `9:pids:/\n${text}\n` }))).toEqual([
    true,
    true,
    false,
    false,
  ]);
});

test('GPUs that are used together add up, and GPUs that are used in turn do not', () => {
  const meanOf = (isOn: (index: number, second: number) => boolean) => {
    const snapshotAt = (second: number) =>
      [0, 1].map((index) => reading(second, { index, clients: isOn(index, second) ? [own(1, 100)] : [] }));
    return usageOf([0, 1, 2, 3, 4, 5].map(snapshotAt)).gpu.meanUtilizationPercent;
  };
  expect(meanOf(() => true)).toBe(200);
  expect(meanOf((index, second) => index === Math.floor(second / 3))).toBe(100);
});
