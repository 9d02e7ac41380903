import { execFileSync } from 'node:child_process';
import { constants, cpus } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { beforeAll, expect, test } from 'vitest';
import { isRoot } from '../../support/machine.js';
import { has, need } from '../../support/needs.js';
import { projectRoot, workload } from '../../support/programs.js';
import { makeCgroup } from './harness.js';

const host = join(projectRoot, 'build-test/restricted-host.js');

beforeAll(() => {
  const entryPoints = [join(import.meta.dirname, 'restricted-host.ts')];
  buildSync({
    entryPoints,
    outfile: host,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
  });
});

function runHost([program, ...args]: string[], request) {
  const command = [...args, process.execPath, host, JSON.stringify(request)];
  return JSON.parse(execFileSync(program, command, { encoding: 'utf8', timeout: 100_000 }));
}

function withoutCapabilities(context): string[] {
  if (!isRoot) return ['env'];
  need(context, 'drop-capabilities');
  return ['setpriv', '--bounding-set=-all', '--inh-caps=-all'];
}

test.for(['EPERM', 'ENOSYS'])('perf_event_open failing with %s makes every event unavailable', (code) => {
  const { usage, probe } = runHost([workload('forbid-perf'), String(constants.errno[code])], {
    events: 'faults,cycles',
  });
  const reason = expect.stringMatching(/seccomp/);
  expect(usage.perf).toEqual({});
  expect(usage.method).toEqual({});
  expect(usage.unavailable).toEqual({ 'perf.page_faults': reason, 'perf.cycles': reason });
  expect(probe.software).toEqual({ available: false, reason, fix: expect.stringMatching(/allow/) });
});

test('at perf_event_paranoid 2, user mode is counted per task and nothing reads a false 0', (context) => {
  need(context, 'perf', 'paranoid-2');
  const cgroup = has('perf-cgroup') ? makeCgroup(context) : undefined;
  const events = 'faults,faults:k,cs,migrations,software/config=3,name=raw_cs/';
  const { usage, probe, controllers } = runHost(withoutCapabilities(context), { events, cgroup });
  const reason = expect.stringMatching(/kernel mode needs CAP_PERFMON/);
  expect(controllers).toEqual([]);
  expect(usage.method.perf).toBe('per-task, user mode only');
  expect(Object.keys(usage.perf)).toEqual(['page_faults']);
  expect(usage.perf.page_faults.value).toBeGreaterThan(0);
  expect(Object.values(usage.unavailable)).toEqual([reason, reason, reason, reason]);
  expect(probe.software).toEqual({ available: true });
  expect(probe.kernelMode.fix).toBe('sudo sysctl kernel.perf_event_paranoid=1');
  expect(probe.cgroup.available).toBe(false);
});

test('at perf_event_paranoid 3, every event is unavailable', (context) => {
  need(context, 'paranoid-3');
  const { usage, probe } = runHost(withoutCapabilities(context), { events: 'faults,cs' });
  expect(usage.perf).toEqual({});
  expect(usage.unavailable['perf.page_faults']).toMatch(/needs CAP_SYS_ADMIN or .*paranoid at 2 or less/);
  expect(probe.software.fix).toBe('sudo sysctl kernel.perf_event_paranoid=2');
});

test('at perf_event_paranoid 3, a user who has CAP_PERFMON is not told to get it', (context) => {
  need(context, 'paranoid-3', 'root', 'drop-capabilities');
  const withPerfmon = ['setpriv', '--bounding-set=-all,+perfmon', '--inh-caps=-all'];
  const { usage, probe } = runHost(withPerfmon, { events: 'faults,cs' });
  const reason = expect.stringMatching(/^counting needs CAP_SYS_ADMIN or .*paranoid at 2 or less/);
  expect(usage.unavailable).toEqual({ 'perf.page_faults': reason, 'perf.context_switches': reason });
  // At 2, the capability allows everything.
  expect(probe.cgroup.fix).toBe('sudo sysctl kernel.perf_event_paranoid=2');
});

test("at perf_event_paranoid 2, a user namespace's root is told that its capabilities do not count", (context) => {
  need(context, 'perf', 'paranoid-2', 'user-namespace');
  const { usage } = runHost(['unshare', '--map-root-user'], { events: 'cs' });
  expect(usage.unavailable['perf.context_switches']).toMatch(/CAP_PERFMON outside this user namespace/);
});

test('when descriptors run short, containers take turns and the host keeps some', (context) => {
  const cgroup = makeCgroup(context);
  const events = ['faults', 'minor-faults', 'major-faults', 'cs'];
  const perContainer = events.length * cpus().length;
  const limit = 64 + 8 * perContainer;
  const request = { events, cgroup, containers: Math.ceil((2 * limit) / perContainer), spareDescriptors: 8 };
  const { warnings } = runHost(['sh', '-c', `ulimit -n ${limit} && exec "$@"`, 'sh'], request);
  expect(warnings[0]).toMatch(/too few file descriptors/);
});
