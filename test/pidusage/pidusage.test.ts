import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import original from 'pidusage';
import { expect, onTestFinished, test, vi } from 'vitest';
import { History } from '../../lib/pidusage/history.js';
import pidusage from '../../lib/pidusage/index.js';
import { startActor } from '../support/actor.js';
import { MiB, scratchDirectory } from '../support/containers.js';
import { countDescriptors } from '../support/machine.js';
import { projectRoot } from '../support/programs.js';

const GONE = 2 ** 22 + 1;
const self = process.pid;

/** The keys and types of a result, and all of an error that a caller would test. */
function shapeOf(value) {
  if (value instanceof Error) return { type: value.name, message: value.message, code: value.code };
  if (value === null || value === undefined) return 'nothing';
  return typeof value === 'object'
    ? Object.entries(value).map(([key, field]) => [key, shapeOf(field)])
    : typeof value;
}

const FORMS = {
  promise: (call, pids) => call(pids).catch((error) => error),
  'promise with options': (call, pids) => call(pids, { maxage: 1000 }).catch((error) => error),
  callback: (call, pids) => new Promise((done) => call(pids, (error, stats) => done([error, stats]))),
  'callback with options': (call, pids) =>
    new Promise((done) => call(pids, {}, (error, stats) => done([error, stats]))),
};

const ARGUMENTS = [
  self,
  `${self}`,
  [self],
  [self, `${process.ppid}`],
  [self, self],
  [self, GONE],
  [GONE, GONE + 1],
  [GONE],
  GONE,
  0,
  2 ** 32 + 1,
  [],
  -1,
  'abc',
  null,
  undefined,
  [self, 'abc'],
];

test.for(Object.keys(FORMS))('as a %s, results and errors have the shape of the original', async (form) => {
  for (const pids of ARGUMENTS) {
    const theirs = await FORMS[form](original, structuredClone(pids));
    const ours = await FORMS[form](pidusage, Object.freeze(pids));
    expect(shapeOf(ours), JSON.stringify(pids)).toEqual(shapeOf(theirs));
  }
});

test('the fields of a process of known size agree with the original, whatever its name', async () => {
  const actor = startActor(
    `name ${Buffer.from('a) S (b').toString('hex')} hold 64 burn 200 fork [ burn 100 ] reap say stay`,
  );
  await actor.said();
  const before = Date.now();
  const ours = await pidusage(actor.pid);
  const theirs = await original(actor.pid);
  const gap = Date.now() - before;
  expect(ours).toMatchObject({ pid: actor.pid, ppid: self });
  // The original reads /proc/PID/stat, which is short by up to a batch of 32 pages of each kind on each CPU.
  const vmRss = /^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${actor.pid}/status`, 'latin1'))[1];
  expect(ours.memory).toBe(Number(vmRss) * 1024);
  expect(ours.memory / MiB).toBeGreaterThan(63);
  expect(ours.ctime).toBeGreaterThanOrEqual(200);
  expect(Math.abs(ours.ctime - theirs.ctime)).toBeLessThan(25);
  expect(Math.abs(ours.elapsed - theirs.elapsed)).toBeLessThan(gap + 25);
  expect(Math.abs(ours.timestamp - theirs.timestamp)).toBeLessThan(gap + 5);
});

test('cpu covers the time since the last call, and after clear() the life of the process', async () => {
  const actor = startActor('say cue burn 200 say stay');
  await actor.said();
  const first = await pidusage(actor.pid);
  actor.cue();
  await actor.said();
  const busy = await pidusage(actor.pid);
  expect((busy.cpu / 100) * (busy.timestamp - first.timestamp)).toBeCloseTo(200, -1.7);
  await sleep(150);
  expect((await pidusage(actor.pid)).cpu).toBeLessThan(8);
  pidusage.clear();
  const life = await pidusage(actor.pid);
  expect((life.cpu / 100) * life.elapsed).toBeCloseTo(life.ctime, -1);
});

test('one busy thread never reads much over 100%, from its start and however often it is polled', async () => {
  const actor = startActor('burn 400 stay');
  const seen = [];
  for (let stats = { ctime: 0, cpu: 0 }; stats.ctime < 400; seen.push(stats.cpu))
    stats = await pidusage(actor.pid);
  expect(seen.every((cpu) => cpu >= 0 && cpu < 125)).toBe(true);
  expect(Math.max(...seen)).toBeGreaterThan(1);
});

test('a process that has gone since it was last read is ENOENT, and no descriptor was kept', async () => {
  const actor = startActor('say stay');
  await actor.said();
  await pidusage(self);
  const before = countDescriptors();
  await pidusage(actor.pid);
  expect(countDescriptors()).toBe(before);
  await actor.stop();
  await expect(pidusage(actor.pid)).rejects.toMatchObject({
    code: 'ENOENT',
    message: 'No matching pid found',
  });
});

test('history is dropped for a reused pid and after maxage, and holds over a short window', () => {
  const history = new History();
  const percent = (timeSeconds, cpuSeconds, startSeconds = 0) =>
    history.percentOf(
      { pid: 7, timeSeconds, cpuSeconds, startSeconds, ageSeconds: timeSeconds - startSeconds },
      60,
    );
  expect([percent(8, 2), percent(8, 2), percent(8.001, 2.004), percent(10, 3)]).toEqual([25, 25, 25, 50]);
  expect(percent(100, 10)).toBe(10);
  expect(percent(104, 1.5, 102)).toBe(75);
  expect(percent(105, 0, 105)).toBe(0);
});

test('a reading that came late never shows more CPUs than there are', () => {
  const history = new History();
  const percent = (timeSeconds, cpuSeconds) =>
    history.percentOf({ pid: 7, timeSeconds, cpuSeconds, startSeconds: 0, ageSeconds: timeSeconds }, 60);
  percent(2, 1);
  expect(percent(4, 1 + 6 * cpus().length)).toBe(100 * cpus().length);
});

test.for([-1, 1])('a wall clock that steps by %d day moves the timestamp alone', async (days) => {
  const actor = startActor('say cue burn 150 say stay');
  await actor.said();
  const before = await pidusage(actor.pid);
  const [now, stepMs] = [Date.now, days * 86_400_000];
  const stepped = vi.spyOn(Date, 'now').mockImplementation(() => now() + stepMs);
  onTestFinished(() => stepped.mockRestore());
  actor.cue();
  await actor.said();
  const after = await pidusage(actor.pid);
  const windowMs = after.elapsed - before.elapsed;
  expect(after.timestamp - before.timestamp - stepMs).toBeCloseTo(windowMs, -2);
  expect((after.cpu / 100) * windowMs).toBeCloseTo(150, -1.7);
});

test('the package export works, with types, through both import and require', () => {
  const cwd = scratchDirectory();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(projectRoot, join(cwd, 'node_modules/isometer'));
  const use = 'pidusage(1).then((stats) => { pidusage.clear(); console.log(stats.pid.toFixed()); });';
  writeFileSync(join(cwd, 'a.mts'), `import pidusage from 'isometer/pidusage'; ${use}`);
  writeFileSync(join(cwd, 'b.cts'), `import pidusage = require('isometer/pidusage'); ${use}`);
  const run = (program, ...args) => spawnSync(program, args, { cwd, encoding: 'utf8' });
  const tsc = join(projectRoot, 'node_modules/.bin/tsc');
  expect(run(tsc, '--strict', '--module', 'nodenext', 'a.mts', 'b.cts')).toMatchObject({
    stdout: '',
    status: 0,
  });
  for (const file of ['a.mjs', 'b.cjs'])
    expect(run(process.execPath, file)).toMatchObject({ stdout: '1\n', status: 0 });
});
