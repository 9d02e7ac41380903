import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startActor } from '../../support/actor.js';
import { parentPidOf, sh } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { need } from '../../support/needs.js';
import { CLI, isometer, startProcess } from '../../support/node-process.js';
import { workload } from '../../support/programs.js';

const parse = (text: string) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const printed = async (...args: string[]) =>
  (await isometer(['top', '-n', '1', '-i', '100ms', ...args]).ended).stdout;
const hex = (text: string) => Buffer.from(text).toString('hex');

/** Seconds of CPU time in the chosen rows, from every update but the first. */
function integrate(rows, isChosen): number {
  const times: number[] = [...new Set(rows.map(({ timestamp }) => timestamp))];
  const secondsBefore = (time: number) => (time - (times[times.indexOf(time) - 1] ?? time)) / 1000;
  return rows
    .filter(isChosen)
    .reduce((sum, row) => sum + ((row.cpuPercent ?? 0) / 100) * secondsBefore(row.timestamp), 0);
}

/** Runs top over the part of an actor's script that lies between its two `say`s. */
async function watchAct(actor, flagSets: string[][], prefix: string[] = []) {
  await actor.said();
  const tops = flagSets.map((flags) =>
    startProcess([...prefix, ...CLI, 'top', '-p', `${actor.pid}`, '--json', '-i', '250ms', ...flags]),
  );
  const updates = () =>
    tops.map(({ output }) => new Set(parse(output.stdout).map((row) => row.timestamp)).size);
  await eventually(() => updates().every((count) => count > 0));
  actor.cue();
  await actor.said();
  const before = updates();
  await eventually(() => updates().every((count, at) => count > before[at] + 1));
  return tops.map(({ output }) => parse(output.stdout));
}

test.for(['bpf', 'polling'])(
  'with %s, the flat list of a loop of brief commands adds up, as its tree does',
  async (method, context) => {
    if (method === 'bpf') need(context, 'bpf-tracing');
    const prefix = method === 'bpf' ? [] : [workload('forbid-calls'), 'bpf'];
    const actor = startActor(`say cue repeat 50 [ fork [ name ${hex('brief')} burn 15 ] reap ] say stay`);
    const [flat, tree] = await watchAct(actor, [['--flat'], []], prefix);
    const ticks = readFileSync(`/proc/${actor.pid}/stat`, 'latin1').split(' ').slice(13, 17);
    const counted = ticks.reduce((sum, each) => sum + Number(each) / 100, 0);
    expect(counted).toBeGreaterThan(0.7);
    expect(Math.abs(integrate(flat, () => true) / counted - 1)).toBeLessThan(0.15);
    expect(Math.abs(integrate(tree, ({ pid }) => pid === actor.pid) / counted - 1)).toBeLessThan(0.15);
    expect(integrate(flat, ({ pid }) => pid === actor.pid)).toBeLessThan(0.2);

    const exited = flat.filter((row) => row.exited);
    expect(exited[0]).toMatchObject({ name: '(exited)', parentPid: actor.pid, processes: 0 });
    expect(() => process.kill(exited[0].pid, 0)).toThrow(/ESRCH/);
    expect(tree[0]).toMatchObject({ pid: actor.pid, parentPid: process.pid });
    if (method === 'polling') {
      expect(exited[0].unavailable['exited.count']).toMatch(/without being seen/);
    } else {
      expect(exited.reduce((sum, row) => sum + row.exited.count, 0)).toBe(50);
      expect(new Set(exited.flatMap((row) => row.exited.programs.map(({ name }) => name)))).toEqual(
        new Set(['brief']),
      );
    }
  },
);

test('an orphan is given its new parent, as the root of a tree and within one', async () => {
  const actor = startActor('subreaper fork [ fork [ say stay ] say cue ] reap stay');
  const pids = [await actor.said(), await actor.said()];
  const orphan = pids.find((pid) => parentPidOf(pid) !== actor.pid);
  const middle = parentPidOf(orphan);
  const [own, whole] = [orphan, actor.pid].map((pid) =>
    isometer(['top', '-p', `${pid}`, '--json', '-i', '100ms']),
  );
  for (const parentPid of [middle, actor.pid]) {
    await Promise.all(
      [own, whole].map((top) => top.printed(new RegExp(`"parentPid":${parentPid},.*"pid":${orphan},`))),
    );
    if (parentPid === middle) actor.cue();
  }
});

test("threads have rows of their own, with each one's CPU time", async () => {
  const actor = startActor(
    `thread [ name ${hex('idle')} stay ] thread [ name ${hex('busy')} say cue burn 400 say stay ] stay`,
  );
  const [rows, without] = await watchAct(actor, [['--threads', '--flat'], []]);
  const threads = rows.filter(({ tid }) => tid);
  const ids = readdirSync(`/proc/${actor.pid}/task`);
  expect(new Set(threads.map(({ pid, tid }) => `${pid} ${tid}`))).toEqual(
    new Set(ids.map((id) => `${actor.pid} ${id}`)),
  );
  expect(Math.abs(integrate(threads, ({ name }) => name === 'busy') - 0.4)).toBeLessThan(0.08);
  expect(integrate(threads, ({ name }) => name !== 'busy')).toBeLessThan(0.02);
  expect(without.filter(({ tid }) => tid)).toEqual([]);

  expect(await isometer(['top', '--pid', ids.find((id) => id !== `${actor.pid}`)]).ended).toMatchObject({
    code: 125,
    stderr: expect.stringContaining(`is a thread. Give its process, which is ${actor.pid}.`),
  });
});

test('command lines are matched and given whole, stay text, and are left out on request', async () => {
  const needle = `Needle${process.pid}x`;
  const command = sh('echo; read end', needle, '語 \x1b[2J\n\u009b\u202e');
  const shell = startProcess(command);
  await shell.printed(/\n/);
  const { pid } = shell.child;
  const filter = ['--processes', '--flat', '--filter', needle.toLowerCase()];
  const [json, wide, hidden] = await Promise.all([
    printed(...filter, '--json'),
    printed('-p', `${pid}`, '--wide'),
    printed('-p', `${pid}`, '--json', '--no-arguments'),
  ]);
  const { uid, username } = userInfo();
  expect(parse(json)).toMatchObject([{ pid, name: 'sh', argv: command, uid, user: username }]);
  expect(wide).toMatch(/^TIME +PID USER .* COMMAND\n/);
  expect(wide).toContain(`  sh -c echo; read end ${needle} 語 \\x1b[2J\\n\\x9b\\u202e\n`);
  expect((json + wide).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(parse(hidden)).toMatchObject([{ pid, name: 'sh' }]);
  expect(hidden).not.toContain(needle);
  expect(await printed(...filter, '--json', '--no-arguments')).toBe('');
});

test('what a process used before top began is no gain, when BPF can read what /proc could not', async (context) => {
  need(context, 'bpf-tracing', 'drop-capabilities', 'checkout-on-disk');
  const file = join(workload('actor'), '..', `written-${process.pid}`);
  onTestFinished(() => rmSync(file, { force: true }));
  const earlier = `write ${file} 4 fork [ write ${file} 4 burn 15 ] reap user 65534`;
  const actor = startActor(`fork [ ${earlier} say cue burn 30 say stay ] reap`);
  // Without this capability, root may not read the I/O of another user's process.
  const [rows] = await watchAct(actor, [[]], ['setpriv', '--bounding-set=-sys_ptrace', '--inh-caps=-all']);
  expect(rows.some(({ cpuPercent }) => cpuPercent > 0)).toBe(true);
  expect(rows.filter(({ writeBytesPerSecond, exited }) => writeBytesPerSecond > 0 || exited)).toEqual([]);
});
