import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { GpuAccount } from '../../lib/gpu/account.js';
import { isProcess } from '../../lib/gpu/membership.js';
import { takeSnapshot } from '../../lib/gpu/snapshot.js';
import { usage } from '../../lib/index.js';
import { countThreads, eventually } from '../support/machine.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { NO_SUCH_PID, useNvml, uuidOf } from '../support/nvml.js';

const me = process.pid;
const gpuUsage = (pid = me, options = {}) => usage(pid, { metrics: ['gpu'], ...options });

test.for([
  [580, '', 3500],
  [580, 'driver version=535.54.03', 3500],
  // Before driver 510, used memory includes the driver's reserve.
  [470, '', 3600],
  [440, '', 3600],
] as const)(
  'driver %i %s: a tree gets its own processes, and the device its whole',
  async ([driver, line, used]) => {
    const child = startProcess(['sleep', '600']).child.pid;
    useNvml(
      `${line}
    gpu 0 total=9000 reserved=100 util=90 power=123500 limit=250000 temp=61 clock=1410 memclock=877 throttle=68
    gpu 1
    gpu 2
    proc 0 pid=${process.ppid} mem=2000 sm=50
    proc 0 pid=${me} type=CG mem=1000 sm=10
    proc 0 pid=${child} type=G mem=500 sm=20
    proc 2 pid=${child} mem=7`,
      { driver },
    );
    const { gpu, method, unavailable } = await gpuUsage();
    expect(gpu).toMatchObject({
      memoryBytes: 1507,
      utilizationPercent: 30,
      devices: [{ index: 0 }, { index: 2, shared: false }],
    });
    expect(gpu.devices[0]).toEqual({
      index: 0,
      uuid: uuidOf(0),
      name: 'Stand-in GPU',
      migEnabled: false,
      shared: true,
      utilizationPercent: 90,
      memoryUsedBytes: used,
      memoryFreeBytes: 5400,
      memoryTotalBytes: 9000,
      unattributedMemoryBytes: 0,
      powerWatts: 123.5,
      powerLimitWatts: 250,
      temperatureCelsius: 61,
      smClockHertz: 1410e6,
      memoryClockHertz: 877e6,
      throttleReasons: ['sw_power_cap', 'hw_thermal_slowdown'],
    });
    expect([method.gpu, unavailable]).toEqual(['nvml', {}]);
    expect((await gpuUsage(me, { descendants: false })).gpu).toMatchObject({
      memoryBytes: 1000,
      utilizationPercent: 10,
    });
  },
);

test('a process list that grows between two calls is read whole', async () => {
  const others = Array.from({ length: 200 }, () => 'proc 0 pid=1 mem=1');
  const late = Array.from({ length: 500 }, () => 'proc 0 pid=1 mem=1 late=200');
  useNvml(['gpu 0', ...others, ...late, `proc 0 pid=${me} mem=4096 late=200`].join('\n'));
  expect((await gpuUsage()).gpu.memoryBytes).toBe(4096);
});

test.for([
  [3, /does not support/],
  [4, /not allowed/],
  [10, /timed out/],
  [13, /lacks this function/],
  [15, /GPU is lost/],
  [16, /needs a reset/],
  [999, /unknown error/],
  [1234, /returned 1234/],
] as const)(
  'a figure that fails with code %i is absent, alone, until it works again',
  async ([code, reason]) => {
    const scenario = `gpu 0 power=70000\nproc 0 pid=${me} mem=1`;
    const nvml = useNvml(`${scenario}\nfail nvmlDeviceGetPowerUsage 0 ${code}`);
    const { gpu, unavailable } = await gpuUsage();
    expect(gpu.devices[0]).not.toHaveProperty('powerWatts');
    expect(unavailable).toEqual({ 'gpu.devices.0.powerWatts': expect.stringMatching(reason) });
    nvml.set(scenario);
    expect(await gpuUsage()).toMatchObject({ gpu: { devices: [{ powerWatts: 70 }] }, unavailable: {} });
  },
);

test('a driver that refuses the newer form of a call is asked in the older one', async () => {
  useNvml(`gpu 0 temp=55 total=9000\nproc 0 pid=${me} mem=1
    fail nvmlDeviceGetMemoryInfo_v2 * 25\nfail nvmlDeviceGetTemperatureV * 13
    fail nvmlDeviceGetComputeRunningProcesses_v2 * 13`);
  const devices = [{ temperatureCelsius: 55, memoryTotalBytes: 9000 }];
  expect((await gpuUsage()).gpu).toMatchObject({ memoryBytes: 1, devices });
});

test('a MIG device is named as one, and what it cannot tell is absent', async () => {
  useNvml(`gpu 0 mig=1\nproc 0 pid=${me} mem=na sm=50`);
  const { gpu, unavailable } = await gpuUsage();
  expect(gpu).toEqual({ devices: [expect.objectContaining({ migEnabled: true })] });
  expect(Object.keys(unavailable).sort()).toEqual([
    'gpu.devices.0.utilizationPercent',
    'gpu.memoryBytes',
    'gpu.utilizationPercent',
  ]);
});

test('a process that is on no GPU uses none, unless use that matches no pid could be its own', async () => {
  const nvml = useNvml(`gpu 0 util=80\nproc 0 pid=${process.ppid} mem=5 sm=80`);
  expect((await gpuUsage()).gpu).toEqual({ memoryBytes: 0, utilizationPercent: 0, devices: [] });
  nvml.set(`gpu 0\nproc 0 pid=${NO_SUCH_PID} mem=5`);
  const { gpu, unavailable } = await gpuUsage();
  expect([gpu, unavailable]).toEqual([undefined, { gpu: expect.stringMatching(/pid namespace/) }]);
});

test('load that is reported under another pid does not make a process idle', async () => {
  useNvml(`gpu 0\nproc 0 pid=${me} mem=5\nproc 0 pid=${NO_SUCH_PID} type=- sm=80`);
  const { gpu, unavailable } = await gpuUsage();
  expect([gpu.memoryBytes, gpu.utilizationPercent]).toEqual([5, undefined]);
  expect(unavailable['gpu.utilizationPercent']).toMatch(/pids that it does not list/);
});

test("in a pid namespace, the driver's pid is believed only of a process that has the driver open", async () => {
  const nvml = useNvml(`gpu 0\nproc 0 pid=${me} mem=5`);
  const memory = async () => {
    const account = new GpuAccount(isProcess(me));
    account.note(await takeSnapshot({ host: { hasDeviceNodes: true, isInPidNamespace: true } }));
    return account.levels.memoryBytes;
  };
  expect(await memory()).toEqual({ kind: 'gpu-unattributed' });
  const control = openSync(join(nvml.directory, 'nvidiactl'), 'w');
  expect(await memory().finally(() => closeSync(control))).toBe(5);
});

test('a lost GPU does not hide the others', async () => {
  useNvml(`gpu 0\ngpu 1\nproc 1 pid=${me} mem=5\nfail * 0 15`);
  const { gpu, unavailable } = await gpuUsage();
  expect(gpu.memoryBytes).toBe(5);
  expect(unavailable).toEqual({ 'gpu.unread': expect.stringMatching(/^GPU 0: the GPU is lost/) });
});

test('a hung GPU holds one thread however often it is asked, and its late answer is dropped', async () => {
  const scenario = (bytes: number) => `gpu 0\ngpu 1\nproc 0 pid=${me} mem=${bytes}\nproc 1 pid=${me} mem=1`;
  const nvml = useNvml(`${scenario(100)}\nhang nvmlDeviceGetProcessUtilization 0 600000`);
  expect((await gpuUsage()).unavailable['gpu.unread']).toMatch(/^GPU 0: reading it took over/);
  const threads = countThreads();
  for (let round = 0; round < 20; round++) expect((await gpuUsage()).gpu.memoryBytes).toBe(1);
  expect(countThreads()).toBeLessThan(threads + 5);
  nvml.set(scenario(200));
  expect(await eventually(async () => (await gpuUsage()).gpu.memoryBytes - 1)).toBe(200);
});

test('with no driver, the other figures stand and the reason is given', async () => {
  useNvml('fail nvmlInit * 9');
  const { memory, gpu, unavailable } = await usage(me, { metrics: ['memory', 'gpu'] });
  expect(memory.rssBytes).toBeGreaterThan(0);
  expect([gpu, unavailable.gpu]).toEqual([undefined, expect.stringMatching(/driver is not loaded/)]);
});

test.for(['nvmlInit', 'nvmlDeviceGetPowerUsage'])('the process exits while %s hangs', async (call) => {
  useNvml(`gpu 0\nhang ${call} * 600000`);
  const program = `isometer.monitor({ gpu: 0 }, { metrics: ['gpuDevice'] }); setTimeout(() => {}, 300);`;
  expect(await startProcess(nodeProgram(program)).ended).toMatchObject({ code: 0, stdout: '', stderr: '' });
});
