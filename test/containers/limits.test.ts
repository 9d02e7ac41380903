import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { run } from '../../lib/index.js';
import {
  actor,
  containerizer,
  control,
  cpuSeconds,
  firstLine,
  MiB,
  needCgroups,
  parentCgroups,
  SLEEP,
  scratchDirectory,
  sh,
} from '../support/containers.js';
import { eventually, isEmulated } from '../support/machine.js';
import { has, need } from '../support/needs.js';
import { CLI } from '../support/node-process.js';
import { workload } from '../support/programs.js';

const byVersion = (controller, v1, v2) => (parentCgroups.parents[controller].version === 1 ? v1 : v2);
const quota = (owner, id) => control(owner, id, 'cpu.max', 'cpu.cfs_quota_us');
const share = (owner, id) => control(owner, id, 'cpu.weight', 'cpu.shares');
const hard = async (owner, id) => Number(await control(owner, id, 'memory.max', 'memory.limit_in_bytes'));
const isUnlimited = (bytes) => !(bytes < 2 ** 62);
const TWO_BUSY_LOOPS = sh('while :; do :; done & while :; do :; done');

async function expectSoftAndHard(owner, softBytes: number, hardBytes: number) {
  expect(await hard(owner, 'a')).toBe(hardBytes);
  const soft = Number(await control(owner, 'a', 'memory.low', 'memory.soft_limit_in_bytes'));
  if (await keepsSoftLimit(owner)) expect(soft).toBe(softBytes);
}

/** Recent kernels accept any v1 soft limit, and keep none. */
async function keepsSoftLimit(owner): Promise<boolean> {
  const { cgroups } = await owner.status('a');
  const file = cgroups.map((directory) => `${directory}/../memory.soft_limit_in_bytes`).find(existsSync);
  if (!file) return true;
  writeFileSync(file, `${2 ** 40}`);
  return Number(readFileSync(file, 'utf8')) === 2 ** 40;
}

describe('cpu', () => {
  test('a quota of 0.5 holds two busy loops to half a core', async (context) => {
    needCgroups(context, 'cpu');
    const result = await run(TWO_BUSY_LOOPS, { limits: { cpus: 0.5, timeout: '4s' } });
    expect(Math.abs(cpuSeconds(result) / result.wallSeconds / 0.5 - 1)).toBeLessThan(
      isEmulated ? 0.15 : 0.05,
    );
    expect(result.cpu.throttledPeriods).toBeGreaterThan(10);
    expect(result.cpu.throttledSeconds).toBeGreaterThan(0);
  });

  test('quota and weight move both ways, and can be lifted', async (context) => {
    needCgroups(context, 'cpu');
    const owner = containerizer();
    await owner.launch('a', { command: SLEEP, requests: { cpus: 0.29 }, limits: { cpus: 0.3 } });
    expect(await share(owner, 'a')).toBe(byVersion('cpu', '296', '29'));
    expect(await quota(owner, 'a')).toMatch(/^30000\b/);
    await owner.update('a', { limits: { cpus: 1.5, cpuWeight: 100 } });
    expect(await share(owner, 'a')).toBe(byVersion('cpu', '1024', '100'));
    expect(await quota(owner, 'a')).toMatch(/^150000\b/);
    await owner.update('a', { limits: { cpus: Number.POSITIVE_INFINITY } });
    expect(await quota(owner, 'a')).toBe(byVersion('cpu', '-1', 'max 100000'));
  });

  test('a cpuset confines, changes, and refuses a CPU that is not there', async (context) => {
    needCgroups(context, 'cpuset');
    need(context, 'two-cpus');
    const owner = containerizer();
    const { pid } = await owner.launch('a', { command: SLEEP, limits: { cpuset: '0' } });
    const allowed = () => /Cpus_allowed_list:\s+(\S+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];
    expect(allowed()).toBe('0');
    await owner.update('a', { limits: { cpuset: '1' } });
    expect(allowed()).toBe('1');
    await expect(owner.update('a', { limits: { cpuset: '0,9999' } })).rejects.toThrow(/CPU 9999/);
    expect(allowed()).toBe('1');
    await owner.update('a', { limits: { cpuset: 'unlimited' } });
    expect(allowed()).toMatch(/^0-/);
  });
});

describe('requests and limits, as in Mesos', () => {
  const oomAdjustment = (pid) => Number(readFileSync(`/proc/${pid}/oom_score_adj`, 'utf8'));

  test('requests alone set everything', async (context) => {
    needCgroups(context, 'cpu', 'memory');
    const owner = containerizer({ capCpuRequests: true });
    const { pid } = await owner.launch('a', { command: SLEEP, requests: { cpus: 0.5, memory: '16M' } });
    expect(await share(owner, 'a')).toBe(byVersion('cpu', '512', '50'));
    expect(await quota(owner, 'a')).toMatch(/^50000\b/);
    await expectSoftAndHard(owner, 32 * MiB, 32 * MiB);
    expect(oomAdjustment(pid)).toBe(oomAdjustment('self'));
  });

  test('limits above requests', async (context) => {
    needCgroups(context, 'cpu', 'memory');
    const half = Math.floor(totalmem() / 2 / MiB) * MiB;
    const owner = containerizer({ capCpuRequests: true });
    const config = { requests: { cpus: 0.5, memory: half }, limits: { cpus: 1, memory: half + MiB } };
    const { pid } = await owner.launch('a', { command: SLEEP, ...config });
    expect(await share(owner, 'a')).toBe(byVersion('cpu', '512', '50'));
    expect(await quota(owner, 'a')).toMatch(/^100000\b/);
    await expectSoftAndHard(owner, half, half + MiB);
    expect(Math.abs(oomAdjustment(pid) - 500)).toBeLessThanOrEqual(1);
  });

  test('infinite limits', async (context) => {
    needCgroups(context, 'cpu', 'memory');
    const owner = containerizer({ capCpuRequests: true });
    const limits = { cpus: Number.POSITIVE_INFINITY, memory: Number.POSITIVE_INFINITY };
    await owner.launch('a', { command: SLEEP, requests: { cpus: 0.5, memory: '64M' }, limits });
    expect(await quota(owner, 'a')).toMatch(/^(-1|max)/);
    expect(await hard(owner, 'a')).toSatisfy(isUnlimited);
  });

  test('a smaller request lowers only the soft limit', async (context) => {
    needCgroups(context, 'memory');
    const owner = containerizer();
    await owner.launch('a', { command: SLEEP, requests: { memory: '128M' } });
    for (const [request, limit] of [
      [64, 128],
      [96, 128],
      [256, 256],
    ]) {
      await owner.update('a', { requests: { memory: request * MiB } });
      await expectSoftAndHard(owner, request * MiB, limit * MiB);
    }
  });
});

describe('memory', () => {
  test('64M ends a workload of 200 MiB', async (context) => {
    needCgroups(context, 'memory');
    const result = await run(actor('hold 200'), { limits: { memory: '64M' } });
    expect(result).toMatchObject({ limitation: 'memory', signal: 'SIGKILL' });
    expect(result.message).toMatch(/^Memory limit exceeded: limit 64.0 MiB/);
    expect(result.memory.peakBytes).toBeLessThanOrEqual(65 * MiB);
    expect((await run(actor('hold 200'))).exitCode).toBe(0);
  });

  test('an id that is used again has neither the limit nor the peak of its last run', async (context) => {
    needCgroups(context, 'memory');
    const owner = containerizer();
    const inBox = async (script, limits = {}) =>
      (await owner.launch('box', { command: actor(script), limits })).wait();
    expect((await inBox('hold 80', { memory: '16M' })).limitation).toBe('memory');
    expect(await inBox('hold 80')).toMatchObject({ exitCode: 0, usage: { memory: { oomKills: 0 } } });
    const { memory } = (await inBox('burn 0')).usage;
    need(context, 'memory-peak');
    expect(memory.peakBytes).toBeLessThan(4 * MiB);
  });

  test('a request is protected at every level above its processes', async (context) => {
    need(context, 'v2:memory');
    needCgroups(context, 'memory');
    const owner = containerizer();
    await owner.launch('a', { command: SLEEP, requests: { memory: '200M' } });
    await owner.launch('b', { command: SLEEP, requests: { memory: '50M' } });
    const [a] = (await owner.status('a')).cgroups;
    const low = (...paths) =>
      paths.map((path) => Number(readFileSync(`${a}/${path}/memory.low`, 'utf8')) / MiB);
    expect(low('..', '.')).toEqual([250, 200]);
    await owner.launch('a.c', { command: SLEEP, shareCgroups: false });
    expect(low('..', '.', 'leaf', 'nested.c')).toEqual([250, 200, 200, 0]);
    await owner.update('a.c', { requests: { memory: '64M' } });
    expect(low('..', '.', 'leaf', 'nested.c')).toEqual([250, 200, 136, 64]);
    await Promise.all([owner.destroy('a.c'), owner.destroy('b')]);
    expect(low('..', '.', 'leaf')).toEqual([200, 200, 200]);
  });

  test('the whole container ends when only a child ran out', async (context) => {
    needCgroups(context, 'memory');
    const owner = containerizer();
    const limitations = [];
    owner.on('limitation', (event) => limitations.push(event));
    const command = sh('"$0" hold 200; exec sleep 600', workload('actor'));
    const termination = await (await owner.launch('a', { command, limits: { memory: '64M' } })).wait();
    expect(termination).toMatchObject({ limitation: 'memory', signal: 'SIGKILL' });
    expect(limitations).toMatchObject([{ id: 'a', resource: 'memory' }]);
  });

  test('an outside SIGKILL, or a full page cache, is not an OOM', async (context) => {
    needCgroups(context, 'memory');
    const cwd = scratchDirectory();
    const fill = isEmulated ? '' : 'dd if=/dev/zero of=file bs=1M count=48 oflag=dsync 2>/dev/null;';
    const result = await run(sh(`${fill} kill -KILL $$`), { cwd, limits: { memory: '32M' } });
    expect(result).toMatchObject({ limitation: null, signal: 'SIGKILL' });
  });

  test("an OOM under the workload's own inner limit is not the container's", async (context) => {
    needCgroups(context, 'memory');
    const inner = [...CLI, 'run', '--memory', '32M', '--', ...actor('hold 100')];
    const env = { ...process.env, ISOMETER_CGROUP_ROOT: '' };
    const result = await run(inner, { limits: { memory: '512M' }, stdio: 'pipe', env });
    expect(result.stderr).toContain('Memory limit exceeded');
    expect(result).toMatchObject({ exitCode: 137, limitation: null });
  });

  test('it is raised and lowered while running, swap included, but never below usage', async (context) => {
    needCgroups(context, 'memory');
    const owner = containerizer();
    const { stdout } = await owner.launch('a', {
      command: actor('hold 60 say stay'),
      stdio: 'pipe',
      limits: { memory: '100M' },
    });
    await firstLine(stdout);
    const swap = async () =>
      Number(await control(owner, 'a', 'memory.swap.max', 'memory.memsw.limit_in_bytes'));
    for (const [memory, extra] of [
      [300, 0],
      [80, 16],
    ]) {
      await owner.update('a', { limits: { memory: memory * MiB, swap: extra * MiB } });
      expect(await hard(owner, 'a')).toBe(memory * MiB);
      expect(await swap()).toBeOneOf([byVersion('memory', memory + extra, extra) * MiB, Number.NaN]);
    }
    const change = { limits: { memory: '20M', swap: 0, timeout: '1ms' } };
    await expect(owner.update('a', change)).rejects.toThrow(/uses more than 20.0 MiB/);
    expect(await hard(owner, 'a')).toBe(80 * MiB);
    expect(await owner.status('a')).toMatchObject({ state: 'running', limits: { memoryBytes: 80 * MiB } });
  });

  test('a limit that is set later is watched too', async (context) => {
    needCgroups(context, 'memory');
    const owner = containerizer();
    const job = await owner.launch('a', { command: actor('cue fork [ hold 200 ] stay'), stdio: 'pipe' });
    await owner.update('a', { limits: { memory: '64M' } });
    job.stdin.write('.');
    expect((await job.wait()).limitation).toBe('memory');
  });
});

describe('pids', () => {
  test('a fork loop is held, reported, and not ended', async (context) => {
    needCgroups(context, 'pids');
    const owner = containerizer();
    const limitations = [];
    owner.on('limitation', (event) => limitations.push(event));
    const job = await owner.launch('a', { command: [workload('fork-loop'), '200'], limits: { pids: 20 } });
    await eventually(() => limitations.length > 0);
    expect(limitations).toMatchObject([{ id: 'a', resource: 'pids', survivable: true }]);
    await eventually(async () => (await owner.usage('a')).processes === 20);
    await owner.update('a', { limits: { pids: 30 } });
    await eventually(async () => (await owner.usage('a')).processes === 30);
    expect((await job.destroy()).limitation).toBe('pids');
  });

  test('a refused fork is reported even if the command exits at once', async (context) => {
    needCgroups(context, 'pids');
    expect((await run(sh('sleep 1 | sleep 1'), { limits: { pids: 2 }, stdio: 'pipe' })).limitation).toBe(
      'pids',
    );
  });
});

describe('io', () => {
  test('a read rate holds, changes and is lifted', async (context) => {
    needCgroups(context, 'io');
    const cwd = scratchDirectory();
    const onDisk = has('tmp-on-ext4');
    if (!onDisk) need(context, 'guest-disk');
    const source = onDisk ? `${cwd}/file` : '/dev/vda';
    if (onDisk) await run(sh('dd if=/dev/zero of=file bs=1M count=4 conv=fsync'), { cwd, stdio: 'ignore' });
    const command = ['dd', `if=${source}`, 'of=/dev/null', 'bs=64K', 'count=64', 'iflag=direct'];

    const limited = await run(command, {
      stdio: 'ignore',
      limits: { io: { device: source, readBytesPerSecond: '2M/s' } },
    });
    expect(limited.wallSeconds).toBeGreaterThan(1.7);
    expect(limited.io.devices).toContainEqual(
      expect.objectContaining({
        device: limited.limits.io[0].device,
        readBytes: expect.closeTo(4 * MiB, -6),
      }),
    );

    const owner = containerizer();
    const job = await owner.launch('a', { command, limits: { io: { device: source, readsPerSecond: 2 } } });
    await sleep(500);
    expect(await control(owner, 'a', 'io.max', 'blkio.throttle.read_iops_device')).toMatch(/(riops=| )2\b/);
    await owner.update('a', { limits: { io: 'unlimited' } });
    expect((await job.wait()).wallSeconds).toBeLessThan(20);
  });
});

describe.for([true, false])('time limits, with cgroup: %s', (cgroup) => {
  test('wall time sends SIGTERM to every process, and waits for them to tidy up', async () => {
    const child = 'trap "sleep 0.2; echo tidy; exit" TERM; while :; do sleep 1 & wait; done';
    const timeout = isEmulated ? 2000 : 300;
    const result = await run(sh('sh -c "$0"; :', child), {
      cgroup,
      stdio: 'pipe',
      limits: { timeout, killGrace: '60s' },
    });
    expect(result).toMatchObject({ limitation: 'timeout', signal: 'SIGTERM', stdout: 'tidy\n' });
    expect(result.wallSeconds).toBeGreaterThanOrEqual(timeout / 1000);
  });

  test('SIGKILL follows after the grace period', async () => {
    // The shell must have set its trap by then.
    const timeout = isEmulated ? 2000 : 500;
    const result = await run(sh('trap "" TERM; sleep 600'), {
      cgroup,
      limits: { timeout, killGrace: '300ms' },
    });
    expect(result).toMatchObject({ limitation: 'timeout', signal: 'SIGKILL' });
    expect(result.wallSeconds).toBeGreaterThanOrEqual((timeout + 300) / 1000);
  });

  test('CPU time is that of all processes, and sleep is free', async () => {
    const result = await run(TWO_BUSY_LOOPS, { cgroup, limits: { cpuTime: '500ms' } });
    expect(result).toMatchObject({ limitation: 'cpu-time', signal: 'SIGTERM' });
    expect(cpuSeconds(result)).toBeGreaterThanOrEqual(0.5);
    expect(cpuSeconds(result)).toBeLessThan(isEmulated ? 3 : 0.9);
    // An emulated `exec` alone can take half a second.
    const [nap, cpuTime] = isEmulated ? ['3.5', '3s'] : ['0.6', '500ms'];
    expect((await run(['sleep', nap], { cgroup, limits: { cpuTime } })).limitation).toBeNull();
  });

  test('both can be set and lifted while it runs', async () => {
    const owner = containerizer({ cgroup });
    const timeout = isEmulated ? 3000 : 700;
    const job = await owner.launch('a', { command: sh('while :; do :; done'), limits: { timeout } });
    await owner.update('a', { limits: { timeout: 0 } });
    await sleep(timeout + 100);
    await owner.update('a', { limits: { cpuTime: '1ms' } });
    expect((await job.wait()).limitation).toBe('cpu-time');
    const sleeper = await owner.launch('b', { command: SLEEP });
    await owner.update('b', { limits: { timeout: '1ms' } });
    expect((await sleeper.wait()).limitation).toBe('timeout');
  });
});

describe('a limit that cannot be enforced is refused before the command starts', () => {
  test.for([{ memory: '64M' }, { cpus: 1 }, { cpuWeight: 50 }, { cpuset: '0' }, { pids: 5 }])(
    '%j',
    async (limits) => {
      const marker = `${scratchDirectory()}/ran`;
      const refusal = {
        code: 'LIMIT_UNENFORCEABLE',
        message: expect.stringContaining(Object.keys(limits)[0]),
      };
      await expect(run(['touch', marker], { cgroup: false, limits })).rejects.toMatchObject(refusal);
      const owner = containerizer({ isolation: 'posix/cpu,posix/mem' });
      await expect(owner.launch('a', { command: ['touch', marker], limits })).rejects.toMatchObject(refusal);
      expect(existsSync(marker)).toBe(false);
    },
  );

  test('where this machine has no memory cgroup to give, with the fix', async (context) => {
    need(context, 'no:cgroup:memory');
    await expect(run(['true'], { limits: { memory: '64M' } })).rejects.toThrow(
      /--cgroup-root|Delegate|mount/,
    );
    expect((await run(['true'])).method.memory).toBe('sampled-rss');
  });
});
