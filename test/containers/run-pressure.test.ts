import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { formatSummary } from '../../lib/cli/run/summary.js';
import { startRun } from '../../lib/containers/run.js';
import { run } from '../../lib/index.js';
import { actor, cpuSeconds, needCgroups, sh } from '../support/containers.js';
import { need } from '../support/needs.js';

const FIRST_CPU = /^Cpus_allowed_list:\s*(\d+)/m.exec(readFileSync('/proc/self/status', 'utf8'))[1];
const waitLine = (result) => /^ {2}(waited .*)$/m.exec(formatSummary(result))?.[1];

test('three busy loops on one CPU wait for as long as they run, and one of them is always working', async (context) => {
  need(context, 'cgroup:unified', 'pressure', 'program:taskset');
  const loops = actor('repeat 3 [ fork [ burn 300 ] ] reap');
  const result = await run(['taskset', '-c', FIRST_CPU, ...loops]);
  const { someSeconds, fullSeconds } = result.pressure.cpu;
  expect(someSeconds).toBeGreaterThan(0.8);
  expect(someSeconds).toBeLessThan(result.wallSeconds + 0.05);
  // Only other programs can keep all three from the CPU.
  expect(fullSeconds).toBeLessThan(result.wallSeconds - 0.8);
  expect(result.method.pressure).toBe('cgroup-v2');
  expect(waitLine(result)).toContain(`${someSeconds.toFixed(1)} s for a CPU`);
});

test('a busy loop under a quota waits whenever it does not run', async (context) => {
  need(context, 'cgroup:unified', 'cgroup:cpu', 'cgroup:cpuset', 'pressure');
  // The kernel averages stalls over the CPUs that were used, so a loop that moved would show less.
  const result = await run(actor('burn 250'), { limits: { cpus: 0.25, cpuset: FIRST_CPU } });
  const notRunning = result.wallSeconds - cpuSeconds(result);
  expect(notRunning).toBeGreaterThan(0.5);
  for (const seconds of Object.values(result.pressure.cpu))
    expect(seconds / notRunning).toSatisfy((ratio: number) => ratio > 0.85 && ratio < 1.15);
});

test('sleep is no stall, and the summary says nothing of it', async (context) => {
  need(context, 'cgroup:unified', 'pressure');
  const result = await run(['sleep', '1']);
  expect(Object.keys(result.pressure)).toEqual(['cpu', 'memory', 'io']);
  for (const { someSeconds } of Object.values(result.pressure)) expect(someSeconds).toBeLessThan(0.1);
  expect(waitLine(result)).toBeUndefined();
});

test('with no cgroup, pressure is absent with one reason', async () => {
  const { pressure, method, unavailable } = await run(['true'], { cgroup: false });
  expect([pressure, method.pressure]).toEqual([undefined, undefined]);
  expect(Object.entries(unavailable).filter(([path]) => path.startsWith('pressure'))).toEqual([
    ['pressure', expect.stringContaining('cgroups were turned off')],
  ]);
});

test('with only cgroup v1, the reason is that it needs v2', async (context) => {
  need(context, 'cgroup:cpuacct', 'no:cgroup:unified');
  const { pressure, unavailable } = await run(['true']);
  expect([pressure, unavailable.pressure]).toEqual([undefined, expect.stringContaining('cgroup v2')]);
});

test("a benchmark's run neither reads pressure nor explains its absence", async (context) => {
  needCgroups(context, 'cpuacct');
  for (const cgroup of [true, false]) {
    const result = await (await startRun(['true'], { cgroup }, { pressure: false })).result;
    expect(JSON.stringify(result)).not.toContain('pressure');
  }
});

test.for([
  [40, { cpu: 24.2, io: 0.31, memory: 0.04 }, 'waited 24 s for a CPU, 0.3 s for disk'],
  [10, { cpu: 0.2, io: 1.5, memory: 2 }, 'waited 2.0 s for memory, 1.5 s for disk, 0.2 s for a CPU'],
  [40, { cpu: 3.9, io: 0.31 }, undefined],
  [0.1, { cpu: 0.09 }, undefined],
] as const)('in %d s, stalls of %j give the line %s', async ([wallSeconds, stalls, line]) => {
  const pressure = Object.fromEntries(
    Object.entries(stalls).map(([name, someSeconds]) => [name, { someSeconds }]),
  );
  expect(waitLine({ ...(await run(['true'])), wallSeconds, pressure })).toBe(line);
});

test('the result says when and where the command started', async () => {
  const before = Date.now();
  const { startedAt, host, stdout } = await run(sh('date +%s%3N; uname -n; sleep 0.2'), { stdio: 'pipe' });
  const [byDate, byUname] = stdout.split('\n');
  expect(Date.parse(startedAt)).toBeGreaterThanOrEqual(before - 1);
  expect(Date.parse(startedAt)).toBeLessThanOrEqual(Number(byDate) + 1);
  expect(host).toBe(byUname);
});
