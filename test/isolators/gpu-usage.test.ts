import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { run } from '../../lib/index.js';
import { GpuUsageIsolator } from '../../lib/isolators/gpu-usage/index.js';
import { containerizer, SLEEP, sh } from '../support/containers.js';
import { eventually, isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { isometer, startProcess } from '../support/node-process.js';
import { NO_SUCH_PID, useNvml, uuidOf } from '../support/nvml.js';

const GiB = 2 ** 30;
const isLoaded = ({ library }) => readFileSync('/proc/self/maps', 'utf8').includes(library);

/** An orphaned grandchild that puts itself on GPU 1 for a while, and a shell that waits for it. */
const gpuJob = ({ statePath }, seconds: number) =>
  sh(
    `(sh -c 'echo "proc 1 pid=$$ mem=${GiB} sm=40" >> "$0"; sleep ${seconds}; sed -i "/sm=40/d" "$0"' "$0" &) | cat`,
    statePath,
  );

const twoGpus = () =>
  `gpu 0\ngpu 1 util=65 power=200000 since=${Date.now()}\nproc 1 pid=${process.pid} mem=5 sm=25`;

test.for([true, false])("run reports its own use apart from the device's (cgroup: %s)", async (cgroup) => {
  const { gpu, method, wallSeconds } = await run(gpuJob(useNvml(twoGpus()), isEmulated ? 10 : 2), { cgroup });
  expect(gpu).toMatchObject({ peakMemoryBytes: GiB, devices: [{ uuid: uuidOf(1), shared: true }] });
  expect(gpu.meanUtilizationPercent).toBeCloseTo(40);
  const [{ energyJoules, measuredSeconds, meanUtilizationPercent, peakMemoryUsedBytes }] = gpu.devices;
  expect([method.gpu, peakMemoryUsedBytes]).toEqual(['nvml', GiB + 5]);
  expect(meanUtilizationPercent).toBeCloseTo(65);
  expect(measuredSeconds).toBeLessThan(wallSeconds + 0.5);
  expect(Math.abs(energyJoules / 200 - measuredSeconds)).toBeLessThan(isEmulated ? 1 : 0.3);
});

test("the summary says which figures are the whole device's", async () => {
  const { stderr } = await isometer(['run', '--', ...gpuJob(useNvml(twoGpus()), isEmulated ? 10 : 2)]).ended;
  expect(stderr).toMatch(/peak gpu memory +1\.0 GiB +its own processes/);
  expect(stderr).toMatch(/gpu busy +40\.0% +its own processes/);
  expect(stderr).toMatch(
    /gpu 1 energy +\d+\.\d J +the whole Stand-in GPU, over .*, shared with other processes/,
  );
});

test('a run that is on no GPU neither waits for a hung driver nor mentions it', async () => {
  useNvml('gpu 0\nhang nvmlInit * 600000');
  const { gpu, unavailable } = await run(['true']);
  expect([gpu, typeof unavailable.gpu]).toEqual([undefined, 'string']);
  const { code, stderr } = await isometer(['run', '--', 'sleep', '0.3']).ended;
  expect(code).toBe(0);
  expect(stderr).not.toMatch(/^ +(gpu|peak gpu)/m);
});

test('with no driver, a result says nothing of GPUs', async (context) => {
  need(context, 'no:nvidia-driver');
  expect(JSON.stringify(await run(['true']))).not.toMatch(/gpu/i);
});

test('containers get their own use, a parent that of its nested ones, and a hang holds none of them up', async () => {
  const nvml = useNvml('gpu 0');
  const owner = containerizer();
  const pids = [];
  for (const id of ['a', 'a.child', 'b', 'idle']) pids.push((await owner.launch(id, { command: SLEEP })).pid);
  const scenario = ['gpu 0', ...[1, 10, 100].map((bytes, at) => `proc 0 pid=${pids[at]} mem=${bytes}`)].join(
    '\n',
  );
  nvml.set(scenario);
  const memoryOf = async (id: string) => (await owner.usage(id)).gpu?.memoryBytes;
  await eventually(() => memoryOf('a'));
  expect(await Promise.all(['a', 'a.child', 'b', 'idle'].map(memoryOf))).toEqual([11, 10, 100, undefined]);

  nvml.set(`${scenario}\nhang * 0 600000`);
  await eventually(async () => (await memoryOf('b')) === undefined);
  expect(await owner.usage('b')).toMatchObject({ cpu: {}, gpu: { peakMemoryBytes: 100 } });
  expect((await owner.destroy('b')).usage.gpu.peakMemoryBytes).toBe(100);
});

function isolatorOnRealDriver() {
  const isolator = new GpuUsageIsolator({ hasDeviceNodes: true, isInPidNamespace: false });
  onTestFinished(() => isolator.close());
  return isolator;
}

test('NVML is not loaded until a process opens the driver', async () => {
  const nvml = useNvml('gpu 0');
  const { child } = startProcess(
    sh('read go; (exec 9> "$0"; read stop); :', join(nvml.directory, 'nvidiactl')),
  );
  nvml.set(`gpu 0\nproc 0 pid=${child.pid} mem=8`);
  const isolator = isolatorOnRealDriver();
  isolator.prepare('job', { cgroups: {} });
  await isolator.isolate('job', child.pid);
  await sleep(600);
  expect(isLoaded(nvml)).toBe(false);
  child.stdin.write('\n');
  expect(await eventually(async () => (await isolator.usage('job')).gpu?.memoryBytes)).toBe(8);
  expect(isLoaded(nvml)).toBe(true);
  child.stdin.end();
});

test("a granted GPU's energy runs from start to end, even if its processes cannot be matched", async () => {
  const scenario = (millijoules: number) =>
    `gpu 0\ngpu 1 energy=${millijoules}\nproc 1 pid=${NO_SUCH_PID} mem=9`;
  const nvml = useNvml(scenario(1000));
  const isolator = isolatorOnRealDriver();
  const supervision = {};
  isolator.prepare('job', { cgroups: {}, gpus: { uuids: [uuidOf(1)] }, supervision });
  await isolator.isolate('job', process.pid);
  await eventually(async () => (await isolator.usage('job')).gpu?.devices[0]?.measuredSeconds > 0.3);
  nvml.set(scenario(43_000));
  supervision.exit = {};
  const { gpu, unavailable } = await isolator.usage('job');
  expect(gpu).toEqual({
    devices: [expect.objectContaining({ index: 1, energyJoules: 42, unattributedMemoryBytes: 9 })],
  });
  expect(unavailable['gpu.peakMemoryBytes']).toMatch(/cannot be matched to a pid/);
});

test('a container that ended while its owner was down is not charged what its GPU uses later', async () => {
  useNvml(`gpu 0 power=200000 since=${Date.now()}`);
  const isolator = isolatorOnRealDriver();
  const recovered = (id: string, supervision) => ({
    id,
    pid: NO_SUCH_PID,
    cgroups: {},
    gpus: { uuids: [uuidOf(0)] },
    supervision,
  });
  isolator.recover([recovered('ended', { exit: {} }), recovered('running', {})]);
  await eventually(async () => (await isolator.usage('running')).gpu?.devices[0]?.energyJoules);
  expect(await isolator.usage('ended')).toEqual({
    unavailable: { gpu: expect.stringMatching(/while its owner was down/) },
  });
});
