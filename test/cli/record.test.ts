import { copyFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { RecordingReader } from '../../lib/recording/reader.js';
import { startActor } from '../support/actor.js';
import { actor, cpuSeconds, MiB, sh } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { readRecording, rowsOf, scratchFile, summaryOf } from '../support/recordings.js';

const SELF = ['--pid', `${process.pid}`, '--no-descendants'];
const underFileLimit = (args: string[]) =>
  startProcess(['bash', '-c', 'ulimit -f 16; exec "$@"', 'bash', ...CLI, ...args]).ended;

/** The times of the readings that are in the file now. */
function timesIn(file: string): number[] {
  if (!statSync(file, { throwIfNoEntry: false })?.size) return [];
  const reader = new RecordingReader(file);
  const times = [...reader.entries()].flatMap((entry) =>
    entry.type === 'readings' ? [...entry.timeSeconds] : [],
  );
  reader.close();
  return times;
}

test('it records a tree until that ends', async () => {
  const file = scratchFile('a.arrows');
  const { pid, cue, stop } = startActor('cue hold 64 burn 300 stay');
  const { ended } = isometer(['record', '--pid', `${pid}`, '-i', '10ms', '-o', file]);
  await eventually(() => timesIn(file).length > 0);
  cue();
  await eventually(async () => (await summaryOf(file)).targets[0].series.cpu?.total >= 0.3);
  await stop();
  expect(await ended).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/readings.*cost [\d.]+% of a core/),
  });
  const { targets, warnings } = await summaryOf(file);
  expect([targets.length, targets[0].pid, warnings]).toEqual([1, pid, []]);
  expect(targets[0].series['memory.rssBytes'].peak / MiB).toBeCloseTo(65, -0.7);
  expect(targets[0].unavailable['memory.currentBytes']).toMatch(/only for cgroups/);
});

test('--pid has process counts and faults by default, and --threads adds each thread', async () => {
  const file = scratchFile('a.arrows');
  await isometer(['record', ...SELF, '--threads', '-i', '20ms', '-d', '200ms', '-o', file]).ended;
  const [parent, ...threads] = (await summaryOf(file)).targets;
  expect(Object.keys(parent.series)).toEqual(
    expect.arrayContaining(['processes', 'threads', 'faults.minor']),
  );
  expect(threads).toContainEqual(
    expect.objectContaining({ kind: 'thread', pid: process.pid, parent: parent.id }),
  );
  expect(threads.map(({ pid }) => `${pid}`).sort()).toEqual(readdirSync('/proc/self/task').sort());
});

test('--host has each CPU by -m, and no rate of it passes its bound', async () => {
  const file = scratchFile('a.arrows');
  startActor('burn 1000');
  await isometer(['record', '--host', '-m', 'cpu,perCpu', '-i', '5ms', '-d', '400ms', '-o', file]).ended;
  const [host, ...cpus] = (await summaryOf(file)).targets;
  expect(cpus.map(({ name }) => name).sort()).toEqual(
    readFileSync('/proc/stat', 'latin1')
      .match(/^cpu\d+/gm)
      .sort(),
  );
  expect(host.series.cpu.peak).toBeLessThanOrEqual(cpus.length);
  expect(
    Math.max(...cpus.flatMap(({ series }) => Object.values(series).map(({ peak }) => peak))),
  ).toBeLessThanOrEqual(1);
});

test("beside the host, a process's writes are told apart, and it does not lack the host's columns", async () => {
  const file = scratchFile('a.arrows');
  await isometer(['record', ...SELF, '--host', '-i', '20ms', '-d', '300ms', '-o', file]).ended;
  const { stdout } = await isometer(['report', file]).ended;
  const sectionOf = (kind: string) => stdout.split('\n\n').find((text) => text.includes(`: ${kind}\n`));
  expect(sectionOf('host')).toMatch(/cpu.stealSeconds[\s\S]*io.writeBytes \(written to disk\)/);
  expect(sectionOf('process')).toContain('io.writeBytes (dirtied)');
  expect(sectionOf('process')).not.toContain('stealSeconds');
});

test('a slow interval reaches the disk at once, and a signal adds a last reading', async () => {
  const file = scratchFile('a.arrows');
  const { child, ended } = isometer(['record', ...SELF, '-i', '1h', '-o', file]);
  await eventually(() => timesIn(file).length === 1);
  const copy = scratchFile('copy.arrows');
  copyFileSync(file, copy);
  child.kill('SIGINT');
  expect((await ended).code).toBe(0);
  expect(await summaryOf(file)).toMatchObject({ readings: 2, warnings: [] });
  expect(await summaryOf(copy)).toMatchObject({ readings: 1, warnings: [] });
});

test('--keep forgets the past, and what it promises survives SIGKILL', async () => {
  const file = scratchFile('a.arrows');
  const { child, ended } = isometer(['record', ...SELF, '-i', '10ms', '--keep', '600ms', '-o', file]);
  await eventually(() => timesIn(file)[0] > 1.5);
  child.kill('SIGKILL');
  await ended;
  const { fromSeconds, toSeconds, cost, targets } = await summaryOf(file);
  expect([cost, targets[0].pid]).toEqual([undefined, process.pid]);
  expect(toSeconds - fromSeconds).toBeGreaterThan(0.5);
  expect((await isometer(['record', ...SELF, '--keep', '1ms', '-d', '1ms', '-fo', file]).ended).code).toBe(0);
  expect(existsSync(`${file}.next`)).toBe(false);
});

test("--keep refuses a file that has its successor's name, and leaves nothing behind", async () => {
  const file = scratchFile('a.arrows');
  writeFileSync(`${file}.next`, 'precious');
  const { code, stderr } = await isometer(['record', ...SELF, '--keep', '1s', '-o', file]).ended;
  expect([code, existsSync(file), readFileSync(`${file}.next`, 'utf8')]).toEqual([125, false, 'precious']);
  expect(stderr).toContain('a.arrows.next exists');
});

test("a recorder that is pinned to one CPU still gives the machine's number", async (context) => {
  const online = readFileSync('/proc/stat', 'latin1').match(/^cpu\d/gm)?.length;
  need(context, 'two-cpus', 'program:taskset');
  const allowed = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'latin1'))?.[1];
  const file = scratchFile('a.arrows');
  await startProcess(['taskset', '-c', `${allowed}`, ...CLI, 'record', '--host', '-d', '1ms', '-o', file])
    .ended;
  expect((await summaryOf(file)).cpus).toBe(online);
});

test('a file that cannot grow ends the recording, which opens', async () => {
  const file = scratchFile('a.arrows');
  const ended = await underFileLimit(['record', ...SELF, '-i', '1ms', '-o', file]);
  expect(ended).toMatchObject({ code: 125, stderr: expect.stringMatching(/EFBIG.*can be read/) });
  expect(statSync(file).size).toBeLessThan(16 * 1024);
  // It was cut back to a whole batch, so there is nothing to warn of.
  expect(await summaryOf(file)).toMatchObject({
    warnings: [],
    targets: [{ pid: process.pid }],
  });
});

test.for([
  [['record', ...SELF, '-o'], [], /exists.*--force/],
  [['record', '-fo'], [], /say what to record/],
  [['record', '--pid', '4194305', '-fo'], [], /4194305/],
  [['record', ...SELF, '-m', 'memroy', '-fo'], [], /Did you mean "memory"/],
  [['record', ...SELF, '-m', 'cpu,perCpu', '-fo'], [], /can have perCpu. It needs --host or --all/],
  [['record', ...SELF, '-m', 'load', '-fo'], [], /can have load. It needs --host or --all/],
  [['record', '--host', '--threads', '-fo'], [], /--threads: .* It needs --pid/],
  [['run', '--record'], ['--', 'true'], /exists.*--force/],
  [['run', '--force', '--record'], ['--', 'no-such-program'], /command not found/],
])('%j leaves an earlier file as it was', async ([before, after, message]) => {
  const file = scratchFile('a.arrows');
  writeFileSync(file, 'precious');
  expect((await isometer([...before, file, ...after]).ended).stderr).toMatch(message);
  expect(readFileSync(file, 'utf8')).toBe('precious');
});

describe('run', () => {
  test.for([[[]], [['--no-cgroup']], [['--interval', '1h']]])(
    '--record %j covers all of the workload',
    async ([flags]) => {
      const [file, html] = ['a.arrows', 'a.html'].map(scratchFile);
      const args = [
        'run',
        ...flags,
        '--json',
        '-',
        '--record',
        file,
        '--html',
        html,
        '--',
        ...actor('burn 200'),
      ];
      const result = JSON.parse((await isometer(args).ended).stdout);
      const {
        targets: [{ series, readings }],
        fromSeconds,
        toSeconds,
      } = await summaryOf(file);
      expect(series.cpu.total).toBeGreaterThan(0.199);
      expect(series.cpu.total).toBeCloseTo(cpuSeconds(result), 3);
      expect(toSeconds - fromSeconds).toBeGreaterThanOrEqual(result.wallSeconds);
      expect(readings === 2).toBe(flags.includes('1h'));
      expect(readFileSync(html, 'utf8')).toContain('burn 200');
    },
  );

  test.for([[[]], [['--no-cgroup']]])("%j: every total of a run is its recording's", async ([flags]) => {
    const [file, data] = ['a.arrows', 'data'].map(scratchFile);
    // The pages that dd dirties stay in the cache, where a cgroup does not count them.
    const command = sh(`dd if=/dev/zero of=${data} bs=1M count=8; for i in 1 2 3 4 5; do sleep 0.03; done`);
    const options = ['--json', '-', '-e', 'task-clock,page-faults,context-switches', '--record', file];
    const { cpu, io, perf, method } = JSON.parse(
      (await isometer(['run', ...flags, ...options, '--', ...command]).ended).stdout,
    );
    const rows = rowsOf(readRecording(file).entries).filter(({ type }) => !type);
    const totalOf = (name: string, row = rows.at(-1)) => row[name] - rows[0][name];
    const [user, system] = [totalOf('cpu.userSeconds'), totalOf('cpu.systemSeconds')];
    expect(user + system).toBeCloseTo(cpu.userSeconds + cpu.systemSeconds, 3);
    if (method.cpu === 'cgroup-v2') expect(user).toBeCloseTo(cpu.userSeconds, 3);
    for (const name of ['readBytes', 'writeBytes']) {
      expect(totalOf(`io.${name}`), name).toBe(io?.[name] ?? Number.NaN);
    }
    // The writes are there when they happen, and not only in the last reading.
    if (io)
      expect(totalOf('io.writeBytes', rows.at(-2))).toBeGreaterThanOrEqual(Math.min(io.writeBytes, 8 * MiB));
    for (const [name, { value }] of Object.entries(perf))
      expect(totalOf(`perf.${name}`), name).toBeCloseTo(value, name === 'task_clock' ? 0 : 5);
    expect(await isometer(['report', file]).ended).toMatchObject({
      stdout: expect.not.stringContaining('absent at times'),
      stderr: '',
    });
  });

  test.for([[[]], [['-e', 'none']]])(
    'one busy thread %j never reads as more than a core',
    async ([flags]) => {
      const file = scratchFile('a.arrows');
      await isometer(['run', ...flags, '--record', file, '--', ...actor('burn 400')]).ended;
      const { targets, tickSeconds } = await summaryOf(file);
      const { cpu } = targets[0].series;
      // Without the tick the line is not flattened, which a busy machine would hide from the peak.
      expect(tickSeconds).toBeLessThanOrEqual(0.01);
      expect(cpu.total).toBeGreaterThan(0.37);
      expect(cpu.peak).toBeLessThan(1.03);
    },
  );

  test.for([
    [[], 'exit 3', /: exit 3\nin all: wall time .*cpu time/],
    [
      ['--timeout', '100ms'],
      'sleep 60',
      /: killed by SIG[A-Z]+\nWall time limit exceeded.*\nin all: wall time/,
    ],
  ] as const)('%j %s: a report opens with how it ended', async ([flags, script, opening]) => {
    const file = scratchFile('a.arrows');
    const { exitCode, signal, limitation, wallSeconds, memory, ...result } = JSON.parse(
      (await isometer(['run', ...flags, '--json', '-', '--record', file, '--', ...sh(script)]).ended).stdout,
    );
    expect((await isometer(['report', file]).ended).stdout).toMatch(opening);
    expect((await summaryOf(file, '--to', '1ms')).outcome).toMatchObject({
      exitCode,
      signal,
      limitation,
      wallSeconds,
      cpuSeconds: cpuSeconds(result),
      peakBytes: memory.peakBytes,
    });
  });

  test('the workload outlives a recording that fails', async () => {
    const command = sh('sleep 2; echo done');
    const ended = await underFileLimit([
      'run',
      '--interval',
      '1ms',
      '--record',
      scratchFile('a.arrows'),
      '--',
      ...command,
    ]);
    expect(ended).toMatchObject({
      code: 125,
      stdout: 'done\n',
      stderr: expect.stringMatching(/exit 0[\s\S]*EFBIG/),
    });
  });
});
