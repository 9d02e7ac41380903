import { execFileSync } from 'node:child_process';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { startActor } from '../support/actor.js';
import { scratchDirectory } from '../support/containers.js';
import { need } from '../support/needs.js';
import { isometer, nodeProgram, startProcess } from '../support/node-process.js';
import { projectRoot } from '../support/programs.js';

const LIBRARY = join(projectRoot, 'build-test/standin-pmu.so');

beforeAll(() => {
  mkdirSync(join(projectRoot, 'build-test'), { recursive: true });
  const flags = ['-shared', '-fPIC', '-Wall', '-Wextra', '-Werror', '-U_FORTIFY_SOURCE'];
  execFileSync('cc', [...flags, join(import.meta.dirname, 'standin-pmu.c'), '-o', LIBRARY, '-ldl']);
});

/** `options` make a process see hardware counters that read as `set` last said. */
function usePmu(context, first, env = {}) {
  need(context, 'perf', 'no:perf-hardware');
  const cwd = scratchDirectory();
  const path = join(cwd, 'reading');
  const set = ({ count, enabled, running }) => {
    writeFileSync(`${path}.next`, `${count} ${enabled} ${running}`);
    renameSync(`${path}.next`, path);
  };
  set(first);
  return { set, options: { cwd, env: { ...process.env, LD_PRELOAD: LIBRARY, PMU_READING: path, ...env } } };
}

test('a group that never ran is absent, with no ratio and the fix', async (context) => {
  const { options } = usePmu(context, { count: 0, enabled: 1000, running: 0 });
  const events = '{cycles,instructions,cache-references,cache-misses,branch-misses}';
  const { stdout, stderr } = await isometer(['run', '--json', '-', '-e', events, '--', 'true'], options)
    .ended;
  const { perf: counts, rates, unavailable } = JSON.parse(stdout);
  expect([counts, rates, Object.keys(unavailable).filter((path) => path.startsWith('perf.')).length]).toEqual(
    [{}, {}, 5],
  );
  expect(stderr).toMatch(/not measured: cycles, .*use smaller groups/);
});

test('an interval without a counter is absent, and the total then goes on at the true rate', async (context) => {
  // One cycle a nanosecond throughout.
  const { set, options } = usePmu(context, { count: 0, enabled: 100, running: 0 });
  const program = nodeProgram(`
    const options = { interval: '10ms', batchInterval: '10ms', metrics: [], events: 'cycles' };
    for await (const batch of isometer.monitor({ pid: ${startActor('stay').pid} }, options))
      for (const { perf } of batch.rows()) console.log(perf ? perf.cycles.value : 'absent');`);
  const { printed, output } = startProcess(program, options);
  await printed(/absent\n/);
  set({ count: 100, enabled: 300, running: 100 });
  await printed(/300\n/);
  set({ count: 100, enabled: 400, running: 100 });
  await printed(/300\nabsent\n/);
  set({ count: 300, enabled: 600, running: 300 });
  await printed(/600\n/);
  expect(output.stdout).toMatch(/^(absent\n)+(300\n)+(absent\n)+(600\n)+$/);
});

test('every summary and scrape says so when kernel mode is left out', async (context) => {
  const { options } = usePmu(
    context,
    { count: 421_000, enabled: 9, running: 9 },
    { PMU_USER_MODE_ONLY: '1' },
  );
  const printedBy = async (line: string) => {
    const { stdout, stderr } = await isometer(line.split(' '), options).ended;
    return stdout + stderr;
  };
  const exporter = nodeProgram(`
    import { register } from 'prom-client';
    import { registerMetrics } from 'isometer/prometheus';
    const containerizer = new isometer.Containerizer({ cgroup: false, perf: { events: 'instructions', continuous: true } });
    registerMetrics(register, { containerizer });
    await containerizer.launch('job', { command: ['sleep', '600'] });
    console.log(await register.metrics());
    process.exit();`);
  const [run, bench, scrape] = await Promise.all([
    printedBy('run -e instructions --record run.arrows -- sleep 0.1'),
    printedBy('bench -N --runs 1 true'),
    startProcess(exporter, { ...options, cwd: projectRoot }).ended,
  ]);
  for (const text of [run, bench, scrape.stdout, await printedBy('report run.arrows')])
    expect(text).toMatch(/instructions.*user mode only/s);
});
