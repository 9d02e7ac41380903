import { mkdirSync, mkdtempSync, readFileSync, rmdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { metricsOf } from '../../lib/metrics/table.js';
import { devicesOf, Probe } from '../../lib/sampling/probe.js';
import { startActor } from '../support/actor.js';
import { countDescriptors, eventually, isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { ownCgroup } from '../support/own-cgroups.js';

const MIB = 2 ** 20;
const ALL_PARTS = ['cpu', 'memory', 'io', 'pids', 'pressure'] as const;

function probeOf(cgroups, parts, only = /./) {
  const metrics = metricsOf('cgroup', parts).filter(({ name }) => only.test(name));
  const options = { families: parts.includes('io') ? ['perDisk'] : [], keepsFiles: false };
  const probe = new Probe({ kind: 'cgroup', name: 'job', cgroups }, metrics, options);
  onTestFinished(() => probe.close());
  return probe;
}

async function readOnce(cgroups, parts, only?: RegExp) {
  const probe = probeOf(cgroups, parts, only);
  const reading = await probe.read();
  const usage = probe.toUsage(reading);
  if (usage.io) usage.io.devices = devicesOf(reading);
  return usage;
}

describe('from crafted files', () => {
  function fakeCgroups(version: 1 | 2, files: Record<string, string>) {
    const hierarchy = mkdtempSync(join(tmpdir(), 'isometer-'));
    onTestFinished(() => rmSync(hierarchy, { recursive: true }));
    const cgroup = { path: join(hierarchy, 'job'), version, hierarchy };
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(cgroup.path, name)), { recursive: true });
      writeFileSync(join(cgroup.path, name), text);
    }
    const unified = version === 2 ? cgroup : undefined;
    return { cpuacct: cgroup, cpu: cgroup, memory: cgroup, io: cgroup, unified };
  }

  const pressure = (some, full) =>
    `some avg10=0.10 avg60=0.20 avg300=0.30 total=${some}\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=${full}\n`;
  const V2_FILES = {
    'cpu.stat':
      'usage_usec 3500000\nuser_usec 3000000\nsystem_usec 500000\nnr_periods 9\nnr_throttled 4\nthrottled_usec 250000\n',
    'memory.current': '9000\n',
    'memory.peak': '12000\n',
    'memory.stat':
      'anon 4000\nfile 3000\nkernel 2000\nkernel_stack 7\nfile_mapped 100\ninactive_file 2500\nactive_file 500\n',
    'memory.swap.current': '0\n',
    'memory.events': 'low 0\nhigh 0\nmax 8\noom 3\noom_kill 2\noom_group_kill 0\n',
    'io.stat':
      '4001:0 rbytes=10 wbytes=20 rios=1 wios=2 dbytes=5 dios=1\n4002:0 rbytes=1 wbytes=2 rios=3 wios=4\n',
    'cgroup.procs': '10\n',
    'cgroup.threads': '10\n11\n',
    'inner/cgroup.procs': '12\n',
    'inner/cgroup.threads': '12\n',
    'cpu.pressure': pressure(1_500_000, 500_000),
    'memory.pressure': pressure(20_000, 10_000),
    'io.pressure': pressure(0, 0),
  };

  test('every v2 field', async () => {
    const cgroups = fakeCgroups(2, V2_FILES);
    await readOnce(cgroups, ['cpu']);
    const descriptors = countDescriptors();
    expect(await readOnce(cgroups, ALL_PARTS)).toEqual({
      cpu: { userSeconds: 3, systemSeconds: 0.5, periods: 9, throttledPeriods: 4, throttledSeconds: 0.25 },
      memory: {
        currentBytes: 9000,
        peakBytes: 12000,
        anonBytes: 4000,
        fileBytes: 3000,
        mappedFileBytes: 100,
        kernelBytes: 2000,
        swapBytes: 0,
        workingSetBytes: 6500,
        activeFileBytes: 500,
        inactiveFileBytes: 2500,
        limitHits: 8,
        oomKills: 2,
      },
      io: {
        readBytes: 11,
        writeBytes: 22,
        devices: [
          { device: '4001:0', readBytes: 10, writeBytes: 20, reads: 1, writes: 2 },
          { device: '4002:0', readBytes: 1, writeBytes: 2, reads: 3, writes: 4 },
        ],
      },
      processes: 2,
      threads: 3,
      pressure: {
        cpu: { someSeconds: 1.5, fullSeconds: 0.5 },
        memory: { someSeconds: 0.02, fullSeconds: 0.01 },
        io: { someSeconds: 0, fullSeconds: 0 },
      },
      method: Object.fromEntries(ALL_PARTS.map((part) => [part, 'cgroup-v2'])),
      unavailable: {},
    });
    expect(countDescriptors()).toBe(descriptors);
  });

  test('v1 fields, which include descendants', async () => {
    const cgroups = fakeCgroups(1, {
      'cpuacct.usage': '4000000000\n',
      'cpuacct.stat': 'user 297\nsystem 99\n',
      'cpu.stat': 'nr_periods 9\nnr_throttled 4\nthrottled_time 250000000\n',
      'memory.usage_in_bytes': '9000\n',
      'memory.max_usage_in_bytes': '12000\n',
      'memory.kmem.usage_in_bytes': '2000\n',
      'memory.stat':
        'cache 1\nrss 1\ntotal_cache 3000\ntotal_rss 4000\ntotal_mapped_file 100\ntotal_swap 50\ntotal_inactive_file 9500\ntotal_active_file 7\n',
      'memory.failcnt': '5\n',
      'memory.oom_control': 'oom_kill_disable 0\nunder_oom 0\noom_kill 1\n',
      'inner/memory.oom_control': 'oom_kill_disable 0\nunder_oom 0\noom_kill 2\n',
    });
    expect(await readOnce(cgroups, ['cpu', 'memory'])).toEqual({
      cpu: { userSeconds: 3, systemSeconds: 1, periods: 9, throttledPeriods: 4, throttledSeconds: 0.25 },
      memory: {
        currentBytes: 9000,
        peakBytes: 12000,
        anonBytes: 4000,
        fileBytes: 3000,
        mappedFileBytes: 100,
        kernelBytes: 2000,
        swapBytes: 50,
        workingSetBytes: 0,
        activeFileBytes: 7,
        inactiveFileBytes: 9500,
        limitHits: 5,
        oomKills: 3,
      },
      method: { cpu: 'cgroup-v1', memory: 'cgroup-v1' },
      unavailable: {},
    });
  });

  test.for([
    [
      2,
      {
        'cpu.max': '50000 100000\n',
        'cpu.weight': '100\n',
        'memory.max': '104857600\n',
        'memory.swap.max': 'max\n',
        'memory.min': '4096\n',
      },
    ],
    [
      1,
      {
        'cpu.cfs_quota_us': '50000\n',
        'cpu.cfs_period_us': '100000\n',
        'cpu.shares': '1024\n',
        'memory.limit_in_bytes': '104857600\n',
        'memory.memsw.limit_in_bytes': '9223372036854771712\n',
        'memory.soft_limit_in_bytes': '4096\n',
      },
    ],
  ])('the limits that are set on v%d', async ([version, files]) => {
    const { spec, unavailable } = await readOnce(fakeCgroups(version, { ...files, 'pids.max': '30\n' }), [
      'spec',
    ]);
    const { cpuTickSeconds, ...limits } = spec;
    expect(limits).toEqual({
      cpuQuotaSeconds: 0.05,
      cpuPeriodSeconds: 0.1,
      cpuShares: 1024,
      memoryLimitBytes: 100 * MIB,
      memoryReservationBytes: 4096,
      threadLimit: 30,
    });
    expect(unavailable).toEqual({ 'spec.swapLimitBytes': 'no limit is set' });
    expect([100, 250, 300, 1000]).toContain(Math.round(1 / cpuTickSeconds));
  });

  test.for([
    [1, 2],
    [10_000, 262_144],
  ])('a weight of %d is %d shares, and no quota leaves the period', async ([weight, cpuShares]) => {
    const { spec } = await readOnce(
      fakeCgroups(2, { 'cpu.max': 'max 100000\n', 'cpu.weight': `${weight}\n` }),
      ['spec'],
      /Shares|Quota|Period/,
    );
    expect(spec).toEqual({ cpuShares, cpuPeriodSeconds: 0.1 });
  });

  test('v1 user time does not fall when the first tick of system time lands', async () => {
    const cgroups = fakeCgroups(1, { 'cpuacct.usage': '19000000\n', 'cpuacct.stat': 'user 1\nsystem 0\n' });
    const probe = probeOf(cgroups, ['cpu']);
    await probe.read();
    writeFileSync(join(cgroups.cpu.path, 'cpuacct.usage'), '22000000\n');
    writeFileSync(join(cgroups.cpu.path, 'cpuacct.stat'), 'user 1\nsystem 1\n');
    const { cpu } = probe.toUsage(await probe.read());
    expect([cpu.userSeconds, cpu.systemSeconds]).toEqual([
      expect.closeTo(0.019, 9),
      expect.closeTo(0.003, 9),
    ]);
  });

  test('a missing or malformed file costs only its own fields', async () => {
    const { 'memory.peak': _peak, 'io.pressure': _pressure, ...files } = V2_FILES;
    const cgroups = fakeCgroups(2, { ...files, 'memory.current': 'many\n', 'io.stat': '252:0 ' });
    const usage = await readOnce(cgroups, ALL_PARTS);
    expect(usage.unavailable).toEqual({
      'memory.currentBytes': expect.stringMatching(/memory\.current holds no valid/),
      'memory.workingSetBytes': expect.stringMatching(/memory\.current holds no valid/),
      'memory.peakBytes': expect.stringMatching(/memory\.peak does not exist/),
      io: expect.stringMatching(/io\.stat holds no valid/),
      'pressure.io.someSeconds': expect.stringMatching(/io\.pressure/),
      'pressure.io.fullSeconds': expect.stringMatching(/io\.pressure/),
    });
    expect(usage).toMatchObject({ cpu: { userSeconds: 3 }, memory: { anonBytes: 4000 } });
    expect(usage.io).toBeUndefined();
    expect(usage.memory).not.toHaveProperty('peakBytes');
  });

  test('v1 I/O that the kernel is not counting is absent', async () => {
    const idle = '254:0 Read 0\n254:0 Write 0\nTotal 0\n';
    const cgroups = fakeCgroups(1, {
      'blkio.throttle.io_service_bytes_recursive': idle,
      '../blkio.throttle.io_service_bytes': idle,
    });
    const usage = await readOnce(cgroups, ['io']);
    expect(usage).toEqual({ method: {}, unavailable: { io: expect.stringMatching(/throttle/) } });
  });

  test.for([
    ['no cgroups', () => ({})],
    ['a removed cgroup', () => fakeCgroups(2, {})],
  ])('%s gives reasons and no numbers', async ([, cgroups]) => {
    const { unavailable, ...rest } = await readOnce(cgroups(), ALL_PARTS);
    expect(rest).toEqual({ method: {} });
    expect(Object.keys(unavailable)).toEqual(['cpu', 'memory', 'io', 'processes', 'threads', 'pressure']);
  });
});

describe('from the kernel', () => {
  /** Runs `script` one level beneath a new cgroup, and gives that cgroup once the script has spoken. */
  async function runBeneath(context, version, controller, script, prepare = (_path: string) => {}) {
    need(context, `v${version}:${controller ?? 'unified'}`);
    const own = ownCgroup(version, controller);
    const path = join(own.path, `isometer-test-${process.pid}`);
    const inner = join(path, 'inner');
    mkdirSync(inner, { recursive: true });
    onTestFinished(async () => {
      await eventually(() => readFileSync(join(inner, 'cgroup.procs'), 'utf8') === '');
      for (const directory of [inner, path]) rmdirSync(directory);
    });
    prepare(path);
    const actor = startActor(`say cue ${script} say stay reap`);
    writeFileSync(join(inner, 'cgroup.procs'), String(await actor.said()));
    actor.cue();
    await actor.said();
    return { ...own, path };
  }

  test.for([1, 2])('v%d CPU time, processes and threads', async (version, context) => {
    const script = 'fork [ burn 200 ] reap fork [ stay ] thread [ stay ]';
    const cgroup = await runBeneath(context, version, version === 1 ? 'cpuacct' : undefined, script);
    const { cpu, ...rest } = await readOnce({ cpuacct: cgroup }, ['cpu', 'pids']);
    expect(rest).toMatchObject({ processes: 2, threads: 3, method: { cpu: `cgroup-v${version}` } });
    expect(cpu.userSeconds + cpu.systemSeconds).toBeGreaterThan(0.199);
    if (!isEmulated) expect(cpu.userSeconds + cpu.systemSeconds).toBeLessThan(0.23);
  });

  test.for([1, 2])('v%d throttling', async (version, context) => {
    const [file, quota] = version === 1 ? ['cpu.cfs_quota_us', '20000'] : ['cpu.max', '20000 100000'];
    const cgroup = await runBeneath(context, version, 'cpu', 'burn 100', (path) =>
      writeFileSync(join(path, file), quota),
    );
    const cpuacct = version === 1 ? ownCgroup(1, 'cpuacct') : cgroup;
    const { cpu } = await readOnce({ cpu: cgroup, cpuacct }, ['cpu']);
    expect(cpu.periods).toBeGreaterThanOrEqual(Math.max(3, cpu.throttledPeriods));
    expect(cpu.throttledPeriods).toBeGreaterThan(0);
    expect(cpu.throttledSeconds).toBeGreaterThan(0);
    expect(cpu.throttledSeconds).toBeLessThan(cpu.periods * 0.2);
  });

  test.for([1, 2])('v%d memory', async (version, context) => {
    const cgroup = await runBeneath(context, version, 'memory', 'fork [ hold 60 ] reap hold 20');
    const read = async () => (await readOnce({ memory: cgroup }, ['memory'])).memory;
    // While others read too, memory.stat can lag until the kernel's own flush, which comes every 2 s.
    await expect.poll(async () => (await read()).anonBytes / MIB, { timeout: 3000 }).toBeCloseTo(20, -1);
    const memory = await read();
    expect(memory.oomKills).toBe(0);
    expect(memory.workingSetBytes / MIB).toBeCloseTo(22, -1);
    expect(memory.peakBytes / MIB).toBeCloseTo(62, -1);
  });

  test.for([1, 2])(
    'v%d I/O is right, or absent where the kernel did not count it',
    async (version, context) => {
      need(context, 'guest-disk');
      const cgroup = await runBeneath(context, version, 'io', 'write /dev/vda 4');
      const { rdev } = statSync('/dev/vda');
      const { io, unavailable } = await readOnce({ io: cgroup }, ['io']);
      const counted =
        version === 2 ||
        !readFileSync(join(cgroup.path, 'blkio.throttle.io_serviced_recursive'), 'utf8').endsWith(
          'Total 0\n',
        );
      if (!counted)
        return expect({ io, unavailable }).toEqual({
          unavailable: { io: expect.stringMatching(/throttle/) },
        });
      expect(io).toMatchObject({
        writeBytes: 4 * MIB,
        devices: [{ device: `${rdev >> 8}:${rdev & 255}`, writeBytes: 4 * MIB }],
      });
    },
  );

  test('pressure', async (context) => {
    need(context, 'pressure');
    const cgroup = await runBeneath(context, 2, undefined, 'burn 10');
    const { pressure } = await readOnce({ unified: cgroup }, ['pressure']);
    const [, microseconds] = /total=(\d+)/.exec(readFileSync(join(cgroup.path, 'cpu.pressure'), 'utf8'));
    expect(pressure.cpu.someSeconds).toBeCloseTo(Number(microseconds) / 1e6, 1);
  });
});
