import { accessSync, constants, mkdirSync, readdirSync, readFileSync, rmdirSync } from 'node:fs';
import { constants as os, release } from 'node:os';
import { expect, onTestFinished, test } from 'vitest';
import { cgroupsOwnedBy, parentCgroups } from '../support/containers.js';
import { isRoot } from '../support/machine.js';
import { has, need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { NO_SUCH_PID, useNvml } from '../support/nvml.js';
import { workload } from '../support/programs.js';

const CGROUP_LIMITS = ['memory', 'cpus', 'cpuWeight', 'cpuset', 'pids'].map((name) => `limit.${name}`);
const read = (path: string) => readFileSync(path, 'utf8').trim();

async function doctor(flags: string[] = [], wrapper: string[] = [], env = {}) {
  const command = [...wrapper, ...CLI, 'doctor', '--json', ...flags];
  const { child, ended } = startProcess(command, { env: { ...process.env, ...env } });
  const { code, stdout, stderr } = await ended;
  expect([code, stderr]).toEqual([0, '']);
  expect(cgroupsOwnedBy(child.pid)).toEqual([]);
  const diagnosis = JSON.parse(stdout);
  return { ...diagnosis, ...Object.fromEntries(diagnosis.checks.map((check) => [check.id, check])) };
}

function asPlainUser(context): string[] {
  if (!isRoot) return [];
  need(context, 'other-users');
  return ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
}

function succeeds(attempt: () => unknown): boolean {
  try {
    attempt();
    return true;
  } catch {
    return false;
  }
}

test('it agrees with what /proc and /sys show', async () => {
  const found = await doctor();
  expect(found).toMatchObject({ schemaVersion: 1, machine: { kernel: release(), uid: process.geteuid() } });
  const [v1, v2] = [/ cgroup /, / cgroup2 /].map((type) => type.test(read('/proc/self/mounts')));
  expect(found.machine.cgroups).toBe(v1 && v2 ? 'hybrid' : v1 ? 'v1' : v2 ? 'v2' : 'none');
  expect([found['limit.time'].status, found['measure.processes'].status]).toEqual(['ok', 'ok']);
  if (!succeeds(() => accessSync('/sys/kernel/tracing/events/sched/sched_switch/id', constants.R_OK)))
    expect(found['perf.tracepoints'].fix).toMatch(/mount|allow/);
  if (has('cgroup:unified'))
    expect(found['measure.pressure'].status === 'ok').toBe(succeeds(() => read('/proc/pressure/cpu')));
  for (const { status, reason } of found.checks) expect(Boolean(reason)).toBe(status !== 'ok');
});

test.for(['this user', 'a plain user'])('for %s, perf stat counts what it says', async (who, context) => {
  need(context, 'perf-stat');
  const wrapper = who === 'this user' ? [] : asPlainUser(context);
  const found = await doctor([], wrapper);
  const events = { software: 'task-clock', hardware: 'instructions', kernelMode: 'page-faults:k' };
  for (const [name, event] of Object.entries(events)) {
    const { stderr } = await startProcess([...wrapper, 'perf', 'stat', '-x,', '-e', event, 'true']).ended;
    // perf falls back to user mode, and then renames the event.
    const counted = /^[\d.]+,/m.test(stderr) && !/:k:?u/.test(stderr);
    expect([name, found[`perf.${name}`].status]).toEqual([name, counted ? 'ok' : 'missing']);
  }
});

test.for(['this user', 'a plain user'])('for %s, a limit is ok if run takes it', async (who, context) => {
  const wrapper = who === 'this user' ? [] : asPlainUser(context);
  const found = await doctor([], wrapper);
  for (const [name, value] of Object.entries({ memory: '32M', pids: '9' })) {
    const { code } = await startProcess([...wrapper, ...CLI, 'run', `--${name}`, value, 'true']).ended;
    const { status, fix } = found[`limit.${name}`];
    expect([status, Boolean(fix)]).toEqual(code === 0 ? ['ok', false] : ['missing', true]);
  }
});

test("a plain user in root's cgroups still measures, and is told how to limit", async (context) => {
  need(context, 'root', 'cgroup:memory');
  const found = await doctor([], asPlainUser(context), { ISOMETER_CGROUP_ROOT: '' });
  const fix = expect.stringMatching(/^(sudo isometer run|systemd-run --user) /);
  expect(found['measure.memory']).toMatchObject({ status: 'partial', detail: 'sampled-rss', fix });
  expect(found['limit.memory']).toMatchObject({ reason: expect.stringMatching(/may not create/), fix });
  expect(found['limit.time'].status).toBe('ok');
});

test('with perf_event_open forbidden, only perf is missing', async () => {
  const [usual, found] = [await doctor(), await doctor([], [workload('forbid-perf'), `${os.errno.EPERM}`])];
  for (const name of ['software', 'hardware', 'kernelMode'])
    expect(found[`perf.${name}`]).toMatchObject({ status: 'missing', fix: expect.stringMatching(/PERFMON/) });
  for (const { id, status } of usual.checks.filter(({ id }) => !id.startsWith('perf.')))
    expect([id, found[id].status]).toEqual([id, status]);
});

test('under a filter that kills for perf_event_open, it lives to name the filter', async () => {
  const found = await doctor([], [workload('forbid-calls'), 'perf_event_open,bpf']);
  expect(found['perf.software']).toMatchObject({
    status: 'missing',
    reason: expect.stringMatching(/seccomp/),
  });
  expect(found['limit.time'].status).toBe('ok');
});

test('with the /proc of an outer pid namespace, it says that processes cannot be read', async (context) => {
  need(context, 'root', 'pid-namespace');
  const found = await doctor([], ['unshare', '--pid', '--fork', '--kill-child']);
  expect(found['measure.processes']).toMatchObject({
    status: 'missing',
    fix: expect.stringMatching(/--mount-proc/),
  });
});

test('with no /proc, that is named as the cause, and a timeout still works', async (context) => {
  need(context, 'mounts', 'no:emulation');
  const withoutProc = ['unshare', '--mount', 'sh', '-c', 'mount -t tmpfs none /proc && exec "$@"', 'sh'];
  const found = await doctor([], withoutProc, { ISOMETER_CGROUP_ROOT: '' });
  const reason = expect.stringContaining('no /proc shows');
  for (const id of ['measure.cgroups', 'limit.memory'])
    expect(found[id]).toMatchObject({ status: 'missing', reason, fix: expect.stringMatching(/^mount/) });
  expect(found['limit.time']).toMatchObject({ status: 'partial', detail: '--timeout only', reason });
  const named = startProcess([...withoutProc, ...CLI, 'run', '--cgroup-root', '/', 'true']);
  expect(await named.ended).toMatchObject({ code: 125, stderr: reason });
});

test('without cgroups, each gap points to one fix', async () => {
  const found = await doctor(['--no-cgroup']);
  for (const id of CGROUP_LIMITS)
    expect(found[id]).toMatchObject({ status: 'missing', fix: 'leave out --no-cgroup' });
  const { stdout } = await isometer(['doctor', '--no-cgroup']).ended;
  expect(stdout).toMatch(/missing +--memory +cgroups were turned off \[1\]\n/);
  expect(stdout.match(/.*leave out.*/g)).toEqual(['  [1] leave out --no-cgroup']);
});

test('a named root is left as it was', async (context) => {
  need(context, 'cgroup:memory', 'no:v1:memory');
  const root = `${parentCgroups.parents.memory.path}/doctor-${process.pid}`;
  mkdirSync(root);
  onTestFinished(() => rmdirSync(root));
  const files = readdirSync(root);
  expect((await doctor(['--cgroup-root', root]))['limit.memory'].status).toBe('ok');
  expect([readdirSync(root), read(`${root}/cgroup.subtree_control`)]).toEqual([files, '']);
});

test('a root that does not exist is an error', async () => {
  const { code, stdout, stderr } = await isometer(['doctor', '--cgroup-root', '/no/such']).ended;
  expect([code, stdout, stderr]).toEqual([125, '', expect.stringContaining('there is no such cgroup')]);
});

test.for([
  ['gpu 1', { status: 'ok' }],
  [
    'gpu 1\nfail * 1 15',
    {
      status: 'partial',
      reason: expect.stringMatching(/^GPU 1: the GPU is lost/),
      fix: expect.stringMatching(/^Reset/),
    },
  ],
  ['gpu 1 mig=1', { status: 'partial', reason: expect.stringMatching(/^GPU 1 is in MIG mode/) }],
  [`proc 0 pid=${NO_SUCH_PID}`, { status: 'partial', fix: 'Run in the pid namespace of the host' }],
  ['fail * 0 15', { status: 'missing' }],
] as const)('GPU use is judged by reading it: %j', async ([lines, finding]) => {
  useNvml(`gpu 0\n${lines}`);
  expect((await doctor())['gpu.usage']).toMatchObject(finding);
});

test('GPUs are counted, and a missing driver has its fix', async () => {
  useNvml('gpu 0\ngpu 1');
  expect((await doctor())['gpu.devices']).toMatchObject({
    detail: expect.stringMatching(/^2 x .*driver \d/),
  });
  const found = await doctor([], [], { ISOMETER_NVML_LIBRARY: '/no/such.so' });
  expect(found['gpu.devices']).toMatchObject({ status: 'missing', fix: expect.stringMatching(/^Install/) });
});

test.for(['this user', 'a plain user'])(
  'for %s, GPU access is ok if run enforces it',
  async (who, context) => {
    const wrapper = who === 'this user' ? [] : asPlainUser(context);
    const { code } = await startProcess([...wrapper, ...CLI, 'run', '--gpus', '0', 'true']).ended;
    const { status, fix } = (await doctor([], wrapper))['gpu.access'];
    expect(status).toBe(code === 0 ? 'ok' : 'missing');
    if (who === 'a plain user') expect(fix).toMatch(/^sudo isometer run/);
  },
);
