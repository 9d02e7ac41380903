import { mkdirSync, readFileSync, rmdirSync, statSync, writeFileSync } from 'node:fs';
import { cpus, hostname, totalmem } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Registry } from 'prom-client';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describeCgroup } from '../../lib/collector/descriptions.js';
import { WindowPeak } from '../../lib/collector/workload.js';
import { registerMetrics } from '../../lib/export/prometheus/index.js';
import { startActor } from '../support/actor.js';
import {
  actor,
  containerizer,
  MiB,
  needCgroups,
  SLEEP,
  scratchDirectory,
  sh,
} from '../support/containers.js';
import { countDescriptors, eventually, isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { startProcess } from '../support/node-process.js';
import { useNvml, uuidOf } from '../support/nvml.js';
import { projectRoot } from '../support/programs.js';
import { foreignCgroups, parsePage } from '../support/scrapes.js';

const CPU = 'container_cpu_usage_seconds_total';
const CPU_PEAK = 'isometer_container_cpu_peak_cores';
const MEMORY_PEAK = 'isometer_container_memory_peak_bytes';
const HEX = 'ab12'.repeat(16);

function exporter(options) {
  const registry = new Registry();
  const registration = registerMetrics(registry, options);
  onTestFinished(registration.close);
  const scrape = async () => parsePage(await registry.metrics());
  /** The first page of which `holds` is true. */
  const until = (holds) =>
    eventually(async () => {
      const page = await scrape();
      return holds(page) && page;
    });
  return { registry, registration, scrape, until };
}

describe('containers', () => {
  test("usage and limits have cAdvisor's names and units", async (context) => {
    needCgroups(context, 'cpu', 'memory', 'pids');
    const owner = containerizer();
    const { until } = exporter({ containerizer: owner });
    const before = Date.now() / 1000;
    const limits = { cpus: 0.5, memory: '128MiB', pids: 30 };
    await owner.launch('web', {
      command: actor('hold 32 burn 150 stay'),
      limits,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    await owner.launch('free', { command: SLEEP });
    const web = { name: 'web', image: 'isometer' };
    const page = await until(
      (page) => page.value(CPU, web) > 0.15 && page.value('container_memory_rss', web) > 31 * MiB,
    );

    const kernels = await owner.usage('web');
    expect(page.value(CPU, { ...web, cpu: 'total' })).toBeLessThanOrEqual(
      kernels.cpu.userSeconds + kernels.cpu.systemSeconds + 1e-6,
    );
    expect(page.value('container_memory_working_set_bytes', web) / MiB).toSatisfy(
      (mib) => mib > 31 && mib < 40,
    );
    expect(
      page.value('container_memory_failures_total', { ...web, failure_type: 'pgfault', scope: 'container' }),
    ).toBeGreaterThan(16);
    expect(page.value('container_cpu_cfs_periods_total', web)).toBeGreaterThan(0);
    expect(page.value('container_start_time_seconds', web)).toSatisfy(
      (time) => time > before - 2 && time < Date.now() / 1000,
    );
    expect(page.value('container_last_seen', web)).toBeGreaterThan(Date.now() / 1000 - 5);
    const exact = {
      spec_cpu_quota: 50_000,
      spec_cpu_period: 100_000,
      spec_cpu_shares: 1024,
      spec_memory_limit_bytes: 128 * MiB,
      threads_max: 30,
      processes: 1,
      oom_events_total: 0,
    };
    for (const [name, value] of Object.entries(exact))
      expect(page.value(`container_${name}`, web), name).toBe(value);

    const free = { name: 'free' };
    expect(page.value('container_spec_memory_limit_bytes', free)).toBe(0);
    expect(page.value('container_spec_cpu_quota', free)).toBeUndefined();
    expect(page.value('container_cpu_cfs_periods_total', free)).toBeUndefined();

    await owner.update('web', { limits: { memory: '256MiB' } });
    await until((page) => page.value('container_spec_memory_limit_bytes', web) === 256 * MiB);
  });

  test('direct writes are counted under their device', async (context) => {
    need(context, 'cgroup:io', 'io-by-device');
    const file = join(projectRoot, 'build-test', `direct-${process.pid}`);
    mkdirSync(dirname(file), { recursive: true });
    const owner = containerizer();
    const { scrape } = exporter({ containerizer: owner });
    const script = 'dd if=/dev/zero of="$0" bs=1M count=4 oflag=direct; status=$?; rm "$0"; exit $status';
    const { exitCode } = await (await owner.launch('dd', { command: sh(script, file) })).wait();
    expect(exitCode).toBe(0);
    const page = await scrape();
    const { dev } = statSync(dirname(file));
    const [written] = page.all('container_blkio_device_usage_total', {
      name: 'dd',
      operation: 'Write',
      major: `${(dev >> 8) & 0xfff}`,
    });
    expect(written.value / MiB).toSatisfy((mib) => mib >= 4 && mib < 4.5);
    expect(statSync(written.labels.device).isBlockDevice()).toBe(true);
    expect(page.value('container_fs_writes_bytes_total', { name: 'dd', device: written.labels.device })).toBe(
      written.value,
    );
  });

  test('one that is OOM-killed between scrapes keeps its totals for the grace period, and no level', async (context) => {
    needCgroups(context, 'memory');
    const owner = containerizer();
    const { scrape, until } = exporter({ containerizer: owner, gracePeriod: isEmulated ? '10s' : '500ms' });
    await (
      await owner.launch('hog', { command: actor('burn 50 hold 64'), limits: { memory: '32MiB' } })
    ).wait();
    const page = await scrape();
    const hog = { name: 'hog' };
    expect(page.value('container_oom_events_total', hog)).toBe(1);
    expect(page.value('isometer_container_exit_status', hog)).toBe(137);
    expect(page.value(CPU, hog)).toBeGreaterThanOrEqual(0.05);
    expect(page.value(MEMORY_PEAK, hog) / MiB).toBeCloseTo(32, -0.5);
    expect(page.value('container_memory_usage_bytes', hog)).toBeUndefined();
    await until((page) => page.all(undefined, hog).length === 0);
  });

  test('a sum over image!="" counts each process once, with nesting and the cgroups above', async (context) => {
    needCgroups(context, 'cpuacct');
    const owner = containerizer();
    const outer = await owner.launch('outer', { command: SLEEP });
    const { path, hierarchy } = outer.target.cgroups.cpuacct;
    const { until } = exporter({
      containerizer: owner,
      targets: [{ cgroup: dirname(path) }, { cgroupsUnder: dirname(path) }],
    });
    await owner.launch('outer.shared', { command: SLEEP });
    await owner.launch('outer.own', { command: SLEEP, shareCgroups: false });
    const page = await until((page) => page.value('container_processes', { name: 'outer' }) === 3);
    const counted = page.all('container_processes');
    expect(
      counted
        .filter(({ labels }) => labels.image || labels.name)
        .map(({ labels }) => join(hierarchy, labels.id)),
    ).toEqual([path]);
    expect(page.value('container_processes', { nested: 'outer.shared' })).toBe(1);
    expect(page.value('container_processes', { nested: 'outer.own' })).toBe(1);
    expect(new Set(counted.map(({ labels }) => labels.id)).size).toBe(counted.length);
  });

  test('with no cgroups, what a process tree cannot give is absent', async () => {
    const owner = containerizer({ cgroup: false });
    const { until } = exporter({ containerizer: owner });
    await owner.launch('bare', {
      command: actor('hold 16 burn 50 stay'),
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    const page = await until((page) => page.value(CPU, { id: 'container:bare', name: 'bare' }) >= 0.05);
    expect(page.value('isometer_container_resident_bytes') / MiB).toSatisfy((mib) => mib > 15 && mib < 22);
    expect(page.all('container_memory_usage_bytes')).toEqual([]);
  });
});

describe("others' cgroups", () => {
  test('they come and go, are named from their paths, and end with their last sample', async (context) => {
    const cgroups = foreignCgroups(context);
    const odd = 'a"b\\x2dc é.service';
    const job = 'slurmstepd.scope/s5K1KKYAYG5D00';
    for (const name of [odd, 'slurmstepd.scope', job, `${job}/step_0`]) cgroups.make(name);
    const { scrape, until } = exporter({ targets: { cgroupsUnder: cgroups.directory }, interval: '20ms' });
    const docker = `docker-${HEX}.scope`;
    cgroups.make(docker);
    const worker = startActor('say cue burn 100 say stay');
    cgroups.write(docker, 'cgroup.procs', await worker.said());
    const first = await until((page) => page.value(CPU, { name: HEX, image: 'unknown' }) >= 0);
    expect(first.all(CPU, { id: `${cgroups.path}/${odd}` })[0].labels).toEqual({
      id: `${cgroups.path}/${odd}`,
      cpu: 'total',
    });
    expect(first.all(CPU, { slurm_job: 's5K1KKYAYG5D00' }).map(({ labels }) => labels.id)).toEqual([
      `${cgroups.path}/${job}`,
    ]);

    worker.cue();
    await worker.said();
    await worker.stop();
    await new Promise((resolve) => setTimeout(resolve, isEmulated ? 3000 : 200));
    await cgroups.remove(docker);
    const last = await scrape();
    expect(last.value(CPU, { name: HEX })).toBeGreaterThan(0.09);
    expect(last.value('container_processes', { name: HEX })).toBeUndefined();
    const keysOf = (page) => page.all(undefined, { id: `${cgroups.path}/${odd}` }).map(({ key }) => key);
    expect(keysOf(last)).toEqual(keysOf(first));
    expect(last.value('container_scrape_error')).toBe(0);
  });

  test('each level of a tree counts those beneath once, and a path that is not UTF-8 is owned up to', async (context) => {
    const cgroups = foreignCgroups(context);
    const tree = ['a', 'a/1', 'a/2', 'a/3', 'a/4', 'a/4/deep', 'b', 'b/1', 'b/2', 'b/3', 'b/4'];
    // More than one thread's batch.
    tree.push(...Array.from({ length: 130 }, (_, index) => `a/2/${index}`));
    for (const name of tree) cgroups.make(name);
    for (const name of ['a/1', 'a/4/deep', 'b/2'])
      cgroups.write(name, 'cgroup.procs', await startActor('say stay').said());
    for (const byte of [0xfe, 0xff]) {
      const path = Buffer.concat([Buffer.from(`${cgroups.directory}/b/`), Buffer.of(byte)]);
      mkdirSync(path);
      onTestFinished(() => rmdirSync(path));
    }
    const { directory, path } = cgroups;
    const { scrape } = exporter({ targets: [{ cgroup: directory }, { cgroupsUnder: directory }] });
    const page = await scrape();
    const counts = page
      .all('container_processes')
      .map(({ labels, value }) => [labels.id.slice(path.length + 1), value]);
    expect(Object.fromEntries(counts)).toEqual({
      ...Object.fromEntries(tree.map((name) => [name, 0])),
      ...{ '': 3, a: 2, 'a/1': 1, 'a/4': 1, 'a/4/deep': 1, b: 1, 'b/2': 1 },
    });
    expect(page.value('isometer_unavailable', { reason: 'its path is not UTF-8' })).toBe(2);
    // Memory is either there or explained.
    const lacking = page
      .all('isometer_unavailable')
      .filter(({ labels }) => /^memory(.currentBytes)?$/.test(labels.metric));
    expect([...lacking, ...page.all('container_memory_usage_bytes')]).not.toEqual([]);
  });

  test('one that was named is found again when it is made anew', async (context) => {
    const cgroups = foreignCgroups(context);
    cgroups.make('unit');
    const { until } = exporter({ targets: { cgroup: join(cgroups.directory, 'unit') }, interval: '20ms' });
    await until((page) => page.value('container_processes') === 0);
    await cgroups.remove('unit');
    await until((page) => page.value('container_processes') === undefined);
    cgroups.make('unit');
    cgroups.write('unit', 'cgroup.procs', await startActor('say stay').said());
    await until((page) => page.value('container_processes') === 1);
  });

  test('names that are cut in mid-character count in their parent, and make no series twice', async (context) => {
    const { directory, path, make } = foreignCgroups(context);
    make('plain');
    const cut = [0xa1, 0xa2].map((last) =>
      Buffer.concat([Buffer.from(`${directory}/a`), Buffer.of(0xe8, last)]),
    );
    for (const each of cut) mkdirSync(each);
    onTestFinished(() => cut.forEach((each) => void rmdirSync(each)));
    const worker = startActor('say stay');
    writeFileSync(Buffer.concat([cut[0], Buffer.from('/cgroup.procs')]), `${await worker.said()}`);
    const page = await exporter({ targets: [{ cgroup: directory }, { cgroupsUnder: directory }] }).scrape();
    const counts = page.all('container_processes').map(({ labels, value }) => [labels.id, value]);
    expect(counts.sort()).toEqual([
      [path, 1],
      [`${path}/plain`, 0],
    ]);
    expect(page.value('container_scrape_error')).toBe(0);
  });

  test('an OOM kill is kept though the cgroup is removed before the next scrape', async (context) => {
    need(context, 'no:swap');
    const cgroups = foreignCgroups(context, 'memory');
    cgroups.make('job');
    cgroups.write('job', cgroups.version === 2 ? 'memory.max' : 'memory.limit_in_bytes', 16 * MiB);
    const { scrape } = exporter({ targets: { cgroupsUnder: cgroups.directory }, interval: '1h' });
    const hog = startActor('say cue hold 64');
    cgroups.write('job', 'cgroup.procs', await hog.said());
    expect((await scrape()).value('container_oom_events_total')).toBe(0);
    hog.cue();
    const [, signal] = await hog.exited;
    expect(signal).toBe('SIGKILL');
    await new Promise((resolve) => setTimeout(resolve, isEmulated ? 2000 : 150));
    await cgroups.remove('job');
    expect((await scrape()).value('container_oom_events_total')).toBe(1);
  });

  test('a container with a network namespace of its own has its traffic', async (context) => {
    need(context, 'veth');
    const cgroups = foreignCgroups(context);
    const names = [`docker-${HEX}.scope`, `docker-${'c'.repeat(64)}.scope`];
    for (const name of names) cgroups.make(name);
    const script =
      'ip link add eth0 type veth peer name veth0; ip link set eth0 up; ip link set veth0 up; echo ready; exec cat';
    const inside = startProcess(['unshare', '-n', ...sh(script)]);
    await inside.printed(/ready/);
    cgroups.write(names[0], 'cgroup.procs', inside.child.pid);
    cgroups.write(names[1], 'cgroup.procs', await startActor('say stay').said());
    const { until } = exporter({ targets: { cgroupsUnder: cgroups.directory } });
    const sent = () =>
      /eth0:(?:\s+\d+){8}\s+(\d+)/.exec(readFileSync(`/proc/${inside.child.pid}/net/dev`, 'utf8'))[1];
    const name = 'container_network_transmit_bytes_total';
    const page = await until((page) => page.value(name) === Number(sent()));
    expect(page.all(name)[0].labels).toMatchObject({ name: HEX, interface: 'eth0' });
  });

  test("names come from the runtime's files, and nothing else does", () => {
    const root = scratchDirectory();
    const write = (path, config) => {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), JSON.stringify(config));
    };
    const other = 'c'.repeat(64);
    write(`var/lib/docker/containers/${HEX}/config.v2.json`, {
      Name: '/db',
      Config: { Image: 'postgres:16', Env: ['SECRET=1'] },
    });
    const notes = {
      'container-name': 'app',
      'sandbox-name': 'app-1',
      'sandbox-namespace': 'shop',
      'image-name': 'app:2',
    };
    write(`run/containerd/io.containerd.runtime.v2.task/k8s.io/${other}/config.json`, {
      annotations: Object.fromEntries(
        Object.entries(notes).map(([key, value]) => [`io.kubernetes.cri.${key}`, value]),
      ),
    });
    const namesOf = (id) => describeCgroup(id, root).names;
    expect(namesOf(`/docker/${HEX}`)).toEqual({ id: `/docker/${HEX}`, name: 'db', image: 'postgres:16' });
    expect(namesOf(`/docker/${HEX}/init.scope`)).toEqual({ id: `/docker/${HEX}/init.scope` });
    expect(namesOf(`/kubepods.slice/cri-containerd-${other}.scope`)).toMatchObject({
      image: 'app:2',
      container: 'app',
      pod: 'app-1',
      namespace: 'shop',
    });
  });
});

describe('peaks', () => {
  test('a burst between scrapes shows to every scraper, is never above one core, and leaves with the window', async () => {
    const worker = startActor('say cue burn 200 fork [ hold 48 burn 150 ] reap say stay');
    const pid = await worker.said();
    const { scrape, until } = exporter({
      targets: { pid },
      interval: '100ms',
      peakInterval: '20ms',
      peakWindow: '1500ms',
    });
    await until((page) => page.value(CPU_PEAK) >= 0);
    worker.cue();
    await worker.said();
    const pages = [await until((page) => page.value(MEMORY_PEAK) > 48 * MiB), await scrape()];
    for (const page of pages) {
      expect(page.value(MEMORY_PEAK)).toBeGreaterThan(48 * MiB);
      expect(page.value('isometer_container_resident_bytes')).toBeLessThan(8 * MiB);
      // On a busy machine it gets only a share of a core.
      expect(page.value(CPU_PEAK)).toBeGreaterThan(0.1);
    }
    await until((page) => page.value(CPU_PEAK) === 0 && page.value(MEMORY_PEAK) < 8 * MiB);
  });

  test('one thread never reads as more than one core, though CPU time moves in ticks', async (context) => {
    needCgroups(context, 'cpuacct');
    need(context, 'two-cpus');
    const owner = containerizer();
    const { scrape } = exporter({ containerizer: owner, interval: '50ms', peakInterval: '10ms' });
    await (await owner.launch('one', { command: actor('burn 500') })).wait();
    expect((await scrape()).value(CPU_PEAK)).toSatisfy((cores) => cores > 0.2 && cores <= 1.02);
  });

  test('the window agrees with a plain search', () => {
    const peak = new WindowPeak(10);
    const values = Array.from({ length: 300 }, (_, index) => (index * 7919) % 101);
    values.forEach((value, time) => {
      peak.add(value, time);
      expect(peak.at(time)).toBe(Math.max(...values.slice(Math.max(time - 10, 0), time + 1)));
    });
    expect(peak.at(400)).toBeNaN();
  });
});

test("GPUs have dcgm-exporter's names and units, workloads their own share, and a failure no value", async () => {
  const [busy, idle] = [startActor('say stay'), startActor('say stay')];
  const device =
    `gpu 0 name=Test_GPU minor=3 util=71 temp=40 clock=1400 memclock=1200 power=50500 energy=123456 total=${16384 * MiB} reserved=${500 * MiB}
    proc 0 pid=${await busy.said()} mem=${100 * MiB} sm=30
    proc 0 pid=${await idle.said()} mem=${20 * MiB} sm=5`.replace(/^ +/gm, '');
  const nvml = useNvml(device);
  const { until } = exporter({
    targets: [{ gpu: 0 }, { pid: busy.pid }, { pid: idle.pid }, { pid: process.pid, descendants: false }],
  });
  const page = await until((page) => page.all('isometer_container_gpu_utilization_ratio').length === 2);
  const expected = {
    GPU_UTIL: 71,
    FB_USED: 120,
    FB_FREE: 16384 - 500 - 120,
    FB_TOTAL: 16384,
    GPU_TEMP: 40,
    SM_CLOCK: 1400,
    MEM_CLOCK: 1200,
    POWER_USAGE: 50.5,
    TOTAL_ENERGY_CONSUMPTION: 123456,
  };
  const labels = {
    gpu: '0',
    UUID: uuidOf(0),
    device: 'nvidia3',
    modelName: 'Test GPU',
    Hostname: hostname(),
    hostname: hostname(),
    DCGM_FI_DRIVER_VERSION: '580.65.06',
  };
  for (const [field, value] of Object.entries(expected))
    expect(page.value(`DCGM_FI_DEV_${field}`, labels), field).toBe(value);
  const shares = (name) => Object.fromEntries(page.all(name).map(({ labels, value }) => [labels.id, value]));
  expect(shares('isometer_container_gpu_utilization_ratio')).toEqual({
    [`tree:${busy.pid}`]: 0.3,
    [`tree:${idle.pid}`]: 0.05,
  });
  expect(shares('isometer_container_gpu_memory_bytes')).toEqual({
    [`tree:${busy.pid}`]: 100 * MiB,
    [`tree:${idle.pid}`]: 20 * MiB,
  });

  nvml.set(`${device}\nfail * 0 15`);
  const lost = await until((page) => page.value('isometer_gpu_read_failures_total', { gpu: '0' }) > 0);
  expect(lost.series.filter(({ name }) => /^DCGM|container_gpu/.test(name))).toEqual([]);
  nvml.set(device);
  await until((page) => page.value('DCGM_FI_DEV_GPU_UTIL') === 71);
});

test('a GPU figure that fails is absent and counted, and one that the GPU lacks is only absent', async () => {
  const device = 'gpu 0 util=100 temp=na power=50000';
  const nvml = useNvml(device);
  const { until } = exporter({ targets: { gpu: 0 } });
  const figuresOf = (page) =>
    ['GPU_UTIL', 'GPU_TEMP', 'POWER_USAGE'].map((field) => page.value(`DCGM_FI_DEV_${field}`));
  const failuresOf = (page) => page.value('isometer_gpu_read_failures_total');
  const healthy = await until((page) => figuresOf(page)[0] === 100);
  expect(figuresOf(healthy)).toEqual([100, undefined, 50]);
  const failures = failuresOf(healthy);
  await sleep(110);
  expect(failuresOf(await until((page) => figuresOf(page)[0] === 100))).toBe(failures);

  nvml.set(`${device}\nfail nvmlDeviceGetPowerUsage 0 999`);
  const failing = await until((page) => figuresOf(page)[0] === 100 && figuresOf(page)[2] === undefined);
  expect(failuresOf(failing)).toBeGreaterThan(failures);
  nvml.set(device);
  await until((page) => figuresOf(page)[2] === 50);
});

test('a GPU driver that does not start is named as the reason for having no GPUs', async () => {
  useNvml('gpu 0\nfail nvmlInit * 9');
  const page = await exporter({ targets: { host: true } }).scrape();
  expect(page.all('isometer_unavailable').map(({ labels }) => labels)).toContainEqual({
    metric: 'gpuDevice',
    reason: expect.stringContaining('the NVIDIA driver is not loaded'),
  });
});

test('counters are read for the scrape, however seldom they are sampled', async () => {
  const worker = startActor('say cue burn 120 say stay');
  const { scrape } = exporter({ targets: { pid: await worker.said() }, interval: '1h', peakInterval: '1h' });
  const before = (await scrape()).value(CPU);
  worker.cue();
  await worker.said();
  expect((await scrape()).value(CPU) - before).toBeCloseTo(0.12, 1);
});

test('the host is the root cgroup, with the machine', async () => {
  const page = await exporter({ targets: { host: true } }).scrape();
  expect(page.value('machine_cpu_cores')).toBe(cpus().length);
  expect(page.value('machine_memory_bytes')).toBe(totalmem());
  const busySeconds = cpus().reduce((sum, { times }) => sum + times.user + times.nice, 0) / 1000;
  expect(busySeconds - page.value('container_cpu_user_seconds_total', { id: '/' })).toSatisfy(
    (late) => late > -0.1 && late < cpus().length * 5,
  );
});

test('closing takes away the metrics and the descriptors, and bad options are refused', async () => {
  const targets = { pid: process.pid };
  await exporter({ targets }).scrape();
  const descriptors = countDescriptors();
  const { registry, registration, scrape } = exporter({ targets });
  await scrape();
  expect(() => registerMetrics(registry, { targets })).toThrow(/has container_\w+ already/);
  registration.close();
  expect(registry.getMetricsAsArray()).toEqual([]);
  await eventually(() => countDescriptors() <= descriptors);

  expect(() => registerMetrics(registry, {})).toThrow('nothing to export');
  expect(() => registerMetrics(registry, { targets, peakWindw: 1 })).toThrow('peakWindow');
  expect(() => registerMetrics(registry, { targets, peakInterval: '1ms' })).toThrow('10ms or more');
  expect(() => registerMetrics(registry, { targets: { cgroup: '/no/such' } })).toThrow(
    'no cgroup "/no/such"',
  );
  expect(() => registerMetrics({}, { targets })).toThrow('prom-client Registry');
  expect(registry.getMetricsAsArray()).toEqual([]);
});

test('the built entry point does not keep a program alive, and a name cut in mid-character is valid text', async () => {
  const worker = startActor('name 61e8a1 say stay');
  const source = `import { register } from 'prom-client';
    import { registerMetrics } from 'isometer/prometheus';
    registerMetrics(register, { targets: { pid: ${await worker.said()} } });
    console.log(await register.metrics());`;
  const { code, stdout } = await startProcess([process.execPath, '--input-type=module', '-e', source], {
    cwd: projectRoot,
  }).ended;
  expect(code).toBe(0);
  expect(parsePage(stdout).value('container_processes', { name: 'a\ufffd' })).toBe(1);
});
