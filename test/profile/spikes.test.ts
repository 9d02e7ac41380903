import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { scratchDirectory } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { isometer, startProcess } from '../support/node-process.js';
import { projectRoot, workload } from '../support/programs.js';
import { scratchFile, summaryOf } from '../support/recordings.js';

async function outputOf(...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await isometer(args).ended;
  expect(code, stderr).toBe(0);
  return stdout;
}

/** The spikes, with their times in milliseconds since the epoch, as workloads print theirs. */
async function spikesIn(file: string) {
  const { spikes, startedAt } = await summaryOf(file, '--spikes');
  const msOf = (seconds: number) => Date.parse(startedAt) + 1000 * seconds;
  const text = await outputOf('report', file, '--spikes');
  const timed = spikes.map((spike) => ({
    ...spike,
    fromMs: msOf(spike.fromSeconds),
    toMs: msOf(spike.toSeconds),
  }));
  /** Those whose middle lies within a range. */
  const within = (fromMs: number, toMs: number) =>
    timed.filter((spike) => spike.fromMs + spike.toMs >= 2 * fromMs && spike.fromMs + spike.toMs <= 2 * toMs);
  return { within, text };
}

const lengthOf = ({ fromMs, toMs }) => toMs - fromMs;

test('a blocking function, garbage collection and a thread-pool job are told apart', async (context) => {
  need(context, 'perf');
  const file = scratchFile('server.arrows');
  const server = join(projectRoot, 'test/workloads/stalling-server.mjs');
  const printed = await outputOf('run', '-q', '--profile', '--record', file, '--', process.execPath, server);
  const { within, text } = await spikesIn(file);
  const [stall, collection, job] = printed
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .map(({ time, end }) => ({ fromMs: Date.parse(time), toMs: Date.parse(end) }))
    .map((event) => ({ ...event, spikes: within(event.fromMs, event.toMs) }));

  expect(stall.spikes, text).toMatchObject([
    {
      function: { name: 'renderReport', file: expect.stringContaining('stalling-server.mjs') },
      isOnEventLoop: true,
    },
  ]);
  expect(collection.spikes, text).toMatchObject([
    {
      what: expect.stringContaining('garbage collection'),
      function: { name: expect.stringContaining('Garbage') },
      isOnEventLoop: true,
    },
  ]);
  expect(job.spikes, text).toMatchObject([
    {
      what: expect.stringContaining('thread-pool job'),
      function: { name: expect.stringContaining('PBKDF2') },
    },
  ]);
  expect(job.spikes[0].thread.tid).not.toBe(job.spikes[0].process.pid);
  for (const event of [stall, job]) {
    // Each takes about 200 ms of CPU time. Any longer that it took was a wait, which need not be in its spike.
    expect(lengthOf(event.spikes[0]) / Math.min(lengthOf(event), 200), text).toBeGreaterThan(0.7);
    expect(lengthOf(event.spikes[0]) / lengthOf(event), text).toBeLessThan(1.1);
  }
  expect(text).toMatch(/on the main thread: it blocks the event loop\n.*\n {2}function +renderReport /);
  expect(text).toMatch(/not the main one\n.*thread-pool job/);

  const range = /renderReport .*\n(?:.+\n)*? {2}select +(.*)/.exec(text)[1].split(' ');
  expect(await outputOf('report', file, ...range, '--folded', '-')).toContain('renderReport');
});

test('in a busy Redis that holds 1 GB, it points at the fork of BGSAVE', async (context) => {
  need(context, 'perf-kernel', 'program:redis-server', 'program:redis-benchmark', 'program:redis-cli');
  const directory = scratchDirectory();
  const [socket, file] = ['socket', 'redis.arrows'].map((name) => join(directory, name));
  const options = {
    port: 0,
    unixsocket: socket,
    dir: directory,
    save: '',
    rdbchecksum: 'no',
    'enable-debug-command': 'local',
  };
  const flags = Object.entries(options).flatMap(([name, value]) => [`--${name}`, `${value}`]);
  const server = startProcess(['redis-server', ...flags]);
  const redis = (...words: string[]) =>
    execFileSync('redis-cli', ['-s', socket, ...words], { encoding: 'utf8' });
  const info = (name: string) => Number(new RegExp(`^${name}:([\\d.]+)`, 'm').exec(redis('info'))[1]);
  await eventually(() => existsSync(socket));
  redis('debug', 'populate', '262144', 'key', '4000');
  expect(info('used_memory_rss')).toBeGreaterThan(1e9);

  startProcess([
    'redis-benchmark',
    '-s',
    socket,
    '-t',
    'set',
    '-r',
    '10000',
    '-d',
    '4000',
    '-c',
    '10',
    '-l',
    '-q',
  ]);
  while (Number(redis('dbsize')) < 262144 + 9000) await sleep(100);
  const { pid } = server.child;
  const recorder = isometer(['record', '-q', '--pid', `${pid}`, '--profile', '-o', file]);
  const serveFor = async (cpuSeconds: number) => {
    const used = () => info('used_cpu_sys') + info('used_cpu_user');
    for (const goal = used() + cpuSeconds; used() < goal; ) await sleep(100);
  };
  await eventually(() => existsSync(file));
  const startMs = Date.now();
  await serveFor(1);
  const fromMs = Date.now();
  redis('bgsave');
  const toMs = Date.now();
  while (info('rdb_bgsave_in_progress')) await sleep(100);
  // The save must not fill most of the recording, or it would be the usual state.
  await sleep(Math.max(Date.now() - fromMs - (fromMs - startMs), 0) + 200);
  recorder.child.kill('SIGINT');
  await recorder.ended;

  const { within, text } = await spikesIn(file);
  const forks = within(0, Number.POSITIVE_INFINITY).filter((spike) => /fork$/i.test(spike.function?.name));
  const why = `Redis says that the fork took ${info('latest_fork_usec')} µs.\n${text}`;
  expect(forks, why).toMatchObject([
    { process: { pid }, thread: { tid: pid }, what: expect.stringMatching(/kernel|system time/) },
  ]);
  expect(within(fromMs - 5, toMs), why).toContainEqual(forks[0]);
  expect(lengthOf(forks[0]), why).toBeLessThan(info('latest_fork_usec') / 1000 + 6);
  const later = within(fromMs, Number.POSITIVE_INFINITY);
  const ofChild = later.filter(({ process }) => process && process.pid !== pid);
  const paths = ofChild.flatMap((spike) => [spike.function, ...(spike.callers ?? [])]);
  expect(paths, why).toContainEqual(expect.objectContaining({ name: expect.stringMatching(/^rdbSave/) }));
  expect(later.filter(({ what }) => what.includes('page faults')).length, why).toBeGreaterThan(0);
});

async function changeOfMode(...flags: string[]) {
  const file = scratchFile('change.arrows');
  const printed = await outputOf('run', '-q', ...flags, '--record', file, '--', workload('change-of-mode'));
  const [fromMs, toMs] = printed.split(' ').map(Number);
  const { within, text } = await spikesIn(file);
  const spikes = within(fromMs, toMs).filter(({ what }) => /system time|kernel/.test(what));
  expect(spikes, text).toMatchObject([{ process: { name: 'change-of-mode' } }]);
  return { spike: spikes[0], text, lengthRatio: lengthOf(spikes[0]) / (toMs - fromMs) };
}

test('user time that gives way to system time is a spike, which the call explains', async (context) => {
  need(context, 'perf-kernel');
  const { spike, text, lengthRatio } = await changeOfMode('--profile');
  expect(lengthRatio, text).toBeGreaterThan(0.7);
  expect(lengthRatio, text).toBeLessThan(1.3);
  expect(spike.function.name, text).toMatch(/^(\w*_)?read$/);
  expect(spike.callers.at(-1).name).toBe('read_zeros');
  expect(spike.what, text).toContain('user time gave way to system time');
});

test('without a profile it is still listed, with the flag that would name the function', async () => {
  const { spike, text, lengthRatio } = await changeOfMode();
  // The kernel divides CPU time by ticks, of which a process on a crowded machine gets few.
  expect(lengthRatio, text).toBeGreaterThan(0.4);
  expect(lengthRatio, text).toBeLessThan(2);
  expect(spike.function).toBeUndefined();
  expect(text).toContain('Record with --profile to name the function');
});
