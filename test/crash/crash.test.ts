// The short form of main.js. CRASH_SEED picks other choices.
import { expect, test } from 'vitest';
import { scratchDirectory } from '../support/containers.js';
import { isEmulated } from '../support/machine.js';
import { has, need } from '../support/needs.js';
import { startProcess } from '../support/node-process.js';

const script = (name) => [process.execPath, `${import.meta.dirname}/${name}`];

async function crash(victim, kills) {
  const limits = has('cgroup:pids') && has('cgroup:memory') ? [] : ['--no-limits'];
  const seed = process.env.CRASH_SEED ?? '1';
  const options = ['--victims', victim, '--kills', `${kills}`, '--seed', seed, '--json', ...limits];
  const { stdout, stderr, code } = await startProcess([...script('main.js'), ...options]).ended;
  expect(stdout, stderr).toMatch(/^\{/);
  const tally = JSON.parse(stdout);
  expect([tally.faults, tally.kills, code]).toEqual([[], { [victim]: kills }, 0]);
  return tally;
}

test.for([
  ['owner', 25, ['launch', 'destroy']],
  ['agent', 8, ['launch']],
  ['broker', 12, ['launch']],
])('nothing is lost when kills hit the %s', async ([victim, kills, calls]) => {
  const { checked, interrupted } = await crash(victim, isEmulated ? 3 : kills);
  expect(Math.min(checked.statuses, checked.lines)).toBeGreaterThan(0);
  // A guest's few kills need not fall in every kind of call.
  expect(Object.keys(interrupted)).toEqual(expect.arrayContaining(isEmulated ? [] : calls));
});

test('a job that ends on a full disk keeps its status and its last line, and a launch gets 503', async (context) => {
  need(context, 'mounts');
  const directory = scratchDirectory();
  const onTmpfs = [
    'unshare',
    '--mount',
    'sh',
    '-ec',
    'mount -t tmpfs -o size=1m full "$0"; exec "$@"',
    directory,
  ];
  const { code, stderr } = await startProcess([...onTmpfs, ...script('full-disk.js'), directory]).ended;
  expect([code, stderr]).toEqual([0, '']);
});
