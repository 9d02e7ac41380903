import {
  createReadStream,
  createWriteStream,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { expect, onTestFinished, test } from 'vitest';
import { RecordingWriter } from '../../lib/recording/writer.js';
import { startActor } from '../support/actor.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, startProcess } from '../support/node-process.js';
import { ownCgroup, ownCgroupFor } from '../support/own-cgroups.js';
import { workload } from '../support/programs.js';
import {
  readingAt,
  readRecording,
  scratchFifo,
  scratchFile,
  summaryOf,
  targetNote,
} from '../support/recordings.js';

const stacksIn = (file: string) => readRecording(file).entries.filter(({ type }) => type === 'stacks');

/** What the samples of one process add up to. */
const secondsOf = (file: string, pid: number) =>
  stacksIn(file)
    .flatMap(({ weights, threads, sampleThreads }) =>
      weights.filter((_, at) => threads[sampleThreads[at]].pid === pid),
    )
    .reduce((sum, weight) => sum + weight / 1e9, 0);

/** Resolves once it samples. */
async function startRecording(...flags: string[]) {
  const file = scratchFile('a.arrows');
  const command = [
    'sh',
    '-c',
    'umask 022; exec "$@"',
    'sh',
    ...CLI,
    'record',
    '--profile',
    '-o',
    file,
    ...flags,
  ];
  const { child, ended, output } = startProcess(command);
  await eventually(() => output.stderr);
  expect(output.stderr).toMatch(/^Recording/);
  const stop = async () => {
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ code: 0 });
    return output.stderr;
  };
  return { file, stop, output };
}

function newCgroup(parent: string, name: string): string {
  const path = join(parent, name);
  mkdirSync(path);
  onTestFinished(() =>
    eventually(() => !readFileSync(`${path}/cgroup.procs`, 'utf8')).then(() => rmdirSync(path)),
  );
  return path;
}

/** A tenth, since a guest's clock goes on while its CPU is taken away. */
const expectNear = (seconds: number, expected: number) =>
  expect(Math.abs(seconds / expected - 1)).toBeLessThan(0.1);

test('a trigger on a tree saves the stacks of its cause, and each process is sampled once', async (context) => {
  need(context, 'perf');
  const tree = startActor('fork [ say cue fork [ burn 500 say stay ] stay ] stay');
  const inner = await tree.said();
  const trigger = ['--keep', '1m', '--trigger', 'cpu>1%', '--trigger-after', '0'];
  const { file, stop, output } = await startRecording('--pid', `${inner},${tree.pid}`, ...trigger);
  tree.cue();
  const burner = await tree.said();
  const [, saved] = await eventually(() => /^Saved (.*)/m.exec(output.stderr));
  const stderr = await stop();

  expectNear(secondsOf(file, burner), 0.5);
  const { stacks, profile } = await summaryOf(file);
  expect(stderr).toContain(`; ${stacks.samples} stacks; `);
  expect([profile.follows, stacks.lost]).toEqual(['tasks', 0]);
  const { marks, finished } = await summaryOf(saved);
  expect([finished, stacksIn(saved).at(-1).toSeconds >= marks[0].toSeconds]).toEqual([true, true]);
  expect([file, saved].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600]);
});

test('a cgroup has the samples of those within it, once each, and the host has all', async (context) => {
  need(context, 'perf-cgroup');
  const outer = newCgroup(ownCgroupFor('perf_event').path, `profile-${process.pid}`);
  const inner = newCgroup(outer, 'inner');
  const [inside, outside] = [startActor('cue burn 400 say stay'), startActor('cue burn 400 say stay')];
  writeFileSync(`${inner}/cgroup.procs`, `${inside.pid}`);
  // A CPU's timer samples whoever has it, so a process that shares one needs several samples in each of its turns.
  const fast = ['--profile-rate', '997', '--profile-buffer', '16M'];
  const recordings = await Promise.all([
    startRecording('--under', outer, '--cgroup', inner, ...fast),
    startRecording('--host'),
  ]);
  for (const each of [inside, outside]) each.cue();
  await Promise.all([inside.said(), outside.said()]);
  await Promise.all(recordings.map(({ stop }) => stop()));
  const [ofCgroup, ofHost] = recordings.map(({ file }) =>
    [inside, outside].map(({ pid }) => secondsOf(file, pid)),
  );
  // A busy host can lose records, and its default rate gives only some 80 samples of each.
  const lostSeconds = stacksIn(recordings[1].file).reduce((sum, { lost }) => sum + lost / 199, 0);
  for (const seconds of ofHost) {
    expect(seconds + lostSeconds).toBeGreaterThan(0.2);
    expect(seconds).toBeLessThan(0.6);
  }
  expectNear(ofCgroup[0], 0.4);
  expect(ofCgroup[1]).toBe(0);
});

/** Gives standard error, having checked that the file is as it was. */
async function refusalOf(flags: string[], wrapper: string[] = []) {
  const file = scratchFile('a.arrows');
  writeFileSync(file, 'old');
  const { code, stderr } = await startProcess([
    ...wrapper,
    ...CLI,
    'record',
    '--profile',
    '-fo',
    file,
    ...flags,
  ]).ended;
  expect([code, readFileSync(file, 'utf8'), readdirSync(dirname(file))]).toEqual([
    125,
    'old',
    [basename(file)],
  ]);
  return stderr;
}

test('what cannot be sampled is refused before a file is touched', async () => {
  const own = ['--pid', `${process.pid}`];
  const refusals = await Promise.all([
    refusalOf([...own, '--no-descendants']),
    refusalOf(['--gpu', '0']),
    refusalOf(['--pid', `${2 ** 22}`]),
    refusalOf(own, [workload('forbid-perf'), '1']),
  ]);
  expect(refusals).toEqual([
    expect.stringContaining('--profile samples the descendants of --pid'),
    expect.stringContaining('--profile needs --pid'),
    expect.stringContaining(`process ${2 ** 22} does not exist`),
    expect.stringContaining('cannot sample cpu-clock'),
  ]);
});

test('a cgroup that is missing or different where the kernel samples is refused', async (context) => {
  need(context, 'perf-cgroup', 'v1:freezer');
  const name = `split-${process.pid}`;
  const cgroup = newCgroup(ownCgroup(1, 'freezer').path, name);
  const missing = await refusalOf(['--cgroup', cgroup]);
  newCgroup(ownCgroupFor('perf_event').path, name);
  writeFileSync(`${cgroup}/cgroup.procs`, `${startActor('stay').pid}`);
  const different = await refusalOf(['--cgroup', cgroup]);
  for (const stderr of [missing, different]) expect(stderr).toMatch(/the perf_event controller\. Give --pid/);
});

test('a stalled output counts the samples that it costs, and joins its marks', async () => {
  const [fifo, copy] = [scratchFifo(), scratchFile('copy.arrows')];
  const writer = new RecordingWriter(fifo, {
    startedAt: '2026-01-01T00:00:00.000Z',
    host: 'host',
    cpus: 2,
    columns: [],
  });
  const stacks = (seconds: number) => ({
    type: 'stacks',
    timeSeconds: seconds + 1,
    fromSeconds: seconds,
    toSeconds: seconds + 1,
    frames: [{ name: 'main', kind: 'native' }],
    threads: [{ pid: 1, tid: 1, process: 'a', name: 'a' }],
    leaves: [0],
    callers: [-1],
    stepMicros: [1, 1],
    sampleStacks: [0, 0],
    sampleThreads: [0, 0],
    weights: [5, 5],
    lost: 10,
  });
  const mark = (seconds: number) => ({
    type: 'mark',
    timeSeconds: seconds,
    fromSeconds: seconds,
    text: `${seconds}`,
  });
  // Values that do not compress.
  const values = Float64Array.from({ length: 100_000 }, Math.random);
  const { length } = values;
  writer.write([targetNote(0, 'a'), stacks(0)], 1);
  while (writer.discarded === 0)
    writer.write(
      [{ ...readingAt(0), length, timeSeconds: values, ticks: values, targetIds: new Uint32Array(length) }],
      1,
    );
  for (const seconds of [1, 2, 3]) writer.write([stacks(seconds), mark(seconds)], seconds + 1);
  const copied = pipeline(createReadStream(fifo), createWriteStream(copy));
  await writer.flushed();
  writer.write([stacks(4)], 5);
  await Promise.all([writer.finish(), copied]);

  expect(writer.discardedSamples).toBe(6);
  expect(
    readRecording(copy).entries.filter(({ type }) => type === 'stacks' || type === 'mark'),
  ).toMatchObject([
    stacks(0),
    { fromSeconds: 1, toSeconds: 3, text: '1; 2; 3' },
    { fromSeconds: 1, toSeconds: 4, weights: [], lost: 36 },
    stacks(4),
  ]);
});
