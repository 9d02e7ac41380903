// `isometer run --profile`: what it samples, what becomes of the exit status, and what it leaves alone.
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { actor, cpuSeconds, scratchDirectory, sh } from '../support/containers.js';
import { AS_NOBODY } from '../support/machine.js';
import { has, need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { projectRoot, workload } from '../support/programs.js';
import { readRecording, scratchFile } from '../support/recordings.js';
import { makeRootfs } from '../support/rootfs.js';
import { recordedSamples, weightOf } from './profiled-run.js';

const TWO_PATHS = join(projectRoot, 'test/workloads/two-paths.cjs');

test('a command that fails keeps its status, and gets its summary, its recording and its page', async (context) => {
  need(context, 'perf');
  const [record, html] = [scratchFile('a.arrows'), scratchFile('a.html')];
  const flags = ['--profile', '--record', record, '--html', html, '--json', '-'];
  const command = sh('"$@"; exit 3', 'sh', ...actor('burn 300'));
  const { code, stdout, stderr } = await isometer(['run', ...flags, '--', ...command]).ended;
  expect(code).toBe(3);
  expect(stderr).toMatch(/exit 3[\s\S]*\n {2}profile: .* in \d+ samples/);
  expect(readFileSync(html, 'utf8')).toContain('</html>');
  const samples = recordedSamples(record);
  expect(samples.filter(({ process, names }) => process === 'actor' && names.includes('main'))).not.toEqual(
    [],
  );
  // Neither isometer nor its launcher is the workload.
  expect(samples.filter(({ process }) => /^(node|MainThread)/.test(process))).toEqual([]);
  if (has('perf-kernel'))
    expect(weightOf(samples) / 1e9 / cpuSeconds(JSON.parse(stdout))).toBeGreaterThan(0.9);
  expect(readRecording(record).header.profile.follows).toBe(has('perf-cgroup') ? 'cgroup' : 'tasks');
});

test('processes that live less than a period are sampled through the cgroup', async (context) => {
  need(context, 'perf-cgroup');
  const record = scratchFile('a.arrows');
  const command = actor('repeat 100 [ fork [ burn 3 ] reap ]');
  const flags = ['--profile-rate', '100', '--record', record, '--json', '-'];
  const { stdout } = await isometer(['run', ...flags, '--', ...command]).ended;
  expect(weightOf(recordedSamples(record)) / 1e9 / cpuSeconds(JSON.parse(stdout))).toBeGreaterThan(0.7);
});

test('with no file to write, a command that a limit ends still gets its profile', async (context) => {
  need(context, 'perf');
  const flags = ['--profile', '--no-cgroup', '--cpu-time', '200ms'];
  const { code, stderr } = await isometer(['run', ...flags, '--', ...actor('burn 60000')]).ended;
  expect(code).toBe(124);
  expect(stderr).toMatch(/profile: .* in \d\d+ samples/);
  expect(stderr).toMatch(/The samples cover/);
});

test('a profiler that cannot start is a warning, even without a summary, and leaves the status alone', async () => {
  const record = scratchFile('a.arrows');
  const refused = (...words: string[]) =>
    startProcess([workload('forbid-perf'), '1', ...CLI, 'run', '--profile', ...words]).ended;
  const [passed, failed] = await Promise.all([
    refused('-q', '--', 'true'),
    refused('--record', record, '--', ...sh('exit 7')),
  ]);
  expect(passed).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('there is no profile: cannot sample'),
  });
  expect(failed).toMatchObject({ code: 7, stderr: expect.stringContaining('warning: there is no profile') });
  expect(readRecording(record).entries.at(-1).type).toBe('stopped');
});

test.for([
  ['--profile-rate', 'often'],
  ['--profile-event', 'no-such-event'],
  ['--profile-buffer', '1'],
])('%s %s is refused before the launch', async ([flag, value]) => {
  const mark = scratchFile('ran');
  const { code, stderr } = await isometer(['run', flag, value, '--', 'touch', mark]).ended;
  expect([code, existsSync(mark)]).toEqual([125, false]);
  expect(stderr).toContain(value);
});

test('a plain user, and root with --user, get JavaScript names and leave no map', async (context) => {
  need(context, 'other-users', 'perf-for-users');
  const cwd = scratchDirectory();
  chmodSync(cwd, 0o777);
  const command = ['--profile', '--', process.execPath, TWO_PATHS, '200'];
  for (const start of [
    [...AS_NOBODY, ...CLI, 'run'],
    [...CLI, 'run', '--user', '65534:65534'],
  ]) {
    const { code, stdout, stderr } = await startProcess([...start, ...command], { cwd }).ended;
    expect(code).toBe(0);
    expect(stderr).toMatch(/spin .*two-paths/);
    expect([existsSync(`/tmp/perf-${JSON.parse(stdout).pid}.map`), readdirSync(cwd)]).toEqual([false, []]);
  }
});

test('under --rootfs Node gets names if there is a /tmp, and runs with a warning if there is none', async (context) => {
  need(context, 'mounts', 'perf');
  const rootfs = makeRootfs(process.execPath);
  writeFileSync(join(rootfs, 'inside.cjs'), readFileSync(TWO_PATHS));
  const run = () =>
    isometer(['run', '--profile', '--rootfs', rootfs, '--', '/bin/node', '/inside.cjs', '200']).ended;
  expect(await run()).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('a /tmp that it can write to'),
  });

  mkdirSync(join(rootfs, 'tmp'));
  const before = readdirSync(rootfs, { recursive: true });
  const { code, stderr } = await run();
  expect(code).toBe(0);
  expect(stderr).toMatch(/spin .*inside\.cjs/);
  expect(readdirSync(rootfs, { recursive: true })).toEqual(before);
});

test('a run without --profile loads none of its code, and adds nothing for Node', async () => {
  const script = readFileSync(join(projectRoot, 'dist/run-bundle.js'), 'latin1');
  const whole = readFileSync(join(projectRoot, 'dist/cli-bundle.js'), 'latin1');
  for (const name of ['StackSampler', 'JavaScriptNames', 'SpikeFinder', 'V8Sweeper'])
    expect([name, whole.includes(name), script.includes(name)]).toEqual([name, true, false]);
  const env = { ...process.env, NODE_OPTIONS: undefined };
  expect((await isometer(['run', '--', 'printenv', 'NODE_OPTIONS'], { env }).ended).code).toBe(1);
});
