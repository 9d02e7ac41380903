import {
  chmodSync,
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename } from 'node:path';
import { inflateSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { startActor } from '../support/actor.js';
import { actor, containerizer, cpuSeconds, MiB, needCgroups, sh } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';
import { readRecording, scratchFile, summaryOf } from '../support/recordings.js';

const modeOf = (path: string) => statSync(path).mode & 0o777;
const withOpenUmask = (...args: string[]) =>
  startProcess(['sh', '-c', 'umask 022; exec "$@"', 'sh', ...CLI, ...args]).ended;

async function processesOf(file: string, ...flags: string[]) {
  const { code, stdout, stderr } = await isometer(['report', file, '--processes', '-', ...flags]).ended;
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

const notesIn = (file: string, type: string) =>
  statSync(file, { throwIfNoEntry: false })?.size
    ? readRecording(file).entries.filter((entry) => entry.type === type)
    : [];

/** Resolves once the file has a row for each of the pids. */
async function startRecording(flags: string[], ...pids: number[]) {
  const file = scratchFile('a.arrows');
  const { child, ended } = isometer(['record', '--processes', '-i', '50ms', '-o', file, ...flags]);
  const hasRow = (pid: number) => notesIn(file, 'process').some((row) => row.pid === pid);
  await eventually(() => pids.every(hasRow));
  const stop = async () => {
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ code: 0 });
  };
  return { file, hasRow, stop };
}

test('a report names who was busy in each range', async () => {
  const tree = startActor(
    'burn 100 say cue fork [ burn 200 say stay ] cue fork [ hold 48 burn 300 say stay ] stay',
  );
  await tree.said();
  const { file, hasRow, stop } = await startRecording(['--pid', `${tree.pid}`], tree.pid);
  tree.cue();
  const early = await tree.said();
  // Once its use is in the file, the moment between the two is past.
  const usedBy = (pid: number) => processesOf(file).then((rows) => rows.find((row) => row.pid === pid));
  await eventually(async () => hasRow(early) && (await usedBy(early)).cpuSeconds >= 0.2);
  const between = new Date().toISOString();
  tree.cue();
  const late = await tree.said();
  await stop();

  const cpuOf = (rows) => Object.fromEntries(rows.map((row) => [row.pid, row.cpuSeconds]));
  const [before, after] = [
    await processesOf(file, '--to', between),
    await processesOf(file, '--from', between),
  ];
  expect(cpuOf(before)).toMatchObject({ [tree.pid]: expect.closeTo(0, 1), [early]: expect.closeTo(0.2, 1) });
  expect(cpuOf(after)).toMatchObject({ [tree.pid]: expect.closeTo(0, 1), [early]: expect.closeTo(0, 1) });
  expect(cpuOf(after)[late]).toBeGreaterThan(0.28);
  expect(after.find(({ pid }) => pid === late).peakRssBytes / MiB).toBeCloseTo(49, -0.6);
  expect((await isometer(['report', file, '--from', between]).ended).stdout).toMatch(
    new RegExp(`pid +command\\n.* ${late} .*actor`),
  );
  expect((await summaryOf(file, '--top', '1')).processes).toMatchObject({
    count: 3,
    busiest: [{ pid: late }],
  });
});

test('a process that is in two of the trees has one row', async () => {
  const [outer, other] = [startActor('fork [ say stay ] stay'), startActor('fork [ say stay ] stay')];
  const [inner, otherChild] = [await outer.said(), await other.said()];
  const pids = [inner, outer.pid, other.pid];
  const { file, stop } = await startRecording(['--pid', pids.join()], ...pids);
  await stop();
  const rows = await processesOf(file);
  const parentOf = ({ parentId }) => rows.find(({ id }) => id === parentId)?.pid;
  expect(rows.map((row) => [row.pid, parentOf(row)]).sort()).toEqual(
    [
      [outer.pid, undefined],
      [inner, outer.pid],
      [other.pid, undefined],
      [otherChild, other.pid],
    ].sort(),
  );
});

test('a cgroup has its own processes and no other', async (context) => {
  needCgroups(context, 'cpuacct');
  const { target } = await containerizer().launch('job', { command: sh('sleep 600 & sleep 601') });
  const cgroup = target.cgroups.cpuacct.path;
  const { file, stop } = await startRecording(['--cgroup', cgroup, '--cgroup', `${cgroup}/`]);
  const commands = ['sh -c sleep 600 & sleep 601', 'sleep 600', 'sleep 601'];
  await eventually(() =>
    commands.every((line) => notesIn(file, 'process').some(({ argv }) => argv?.join(' ') === line)),
  );
  await stop();
  const rows = await processesOf(file, '--target', basename(cgroup));
  expect(rows.map(({ argv }) => argv.join(' ')).sort()).toEqual(commands);
});

test('a flight recorder of the host keeps an idle process, with its memory', async () => {
  const { pid, said } = startActor('hold 40 say stay');
  await said();
  const { file, stop } = await startRecording(['--host', '--keep', '100ms'], pid);
  await eventually(() => notesIn(file, 'processMethod')[0].fromSeconds > 0);
  await stop();
  const [row, ...others] = await processesOf(file, '--target', `${pid}`);
  expect([row.argv, others]).toEqual([[workload('actor'), 'hold', '40', 'say', 'stay'], []]);
  expect([row.peakRssBytes / MiB, modeOf(file)]).toEqual([expect.closeTo(41, -0.6), 0o600]);
});

test('command lines go only to files that nobody else can read, or has open', async () => {
  const [file, link, ...outputs] = ['a.arrows', 'link', 'html', 'trace', 'json', 'processes', 'csv'].map(
    scratchFile,
  );
  const readers = [file, ...outputs.slice(0, 2)].map((path) => {
    writeFileSync(path, 'old');
    chmodSync(path, 0o644);
    return openSync(path, 'r');
  });
  symlinkSync(file, link);
  await withOpenUmask(
    'record',
    '--processes',
    '--pid',
    `${startActor('stay').pid}`,
    '-d',
    '1ms',
    '-fo',
    link,
  );
  await withOpenUmask('report', file, ...outputs.flatMap((path) => [`--${path.split('/').at(-1)}`, path]));
  expect([file, ...outputs].map(modeOf)).toEqual([0o600, 0o600, 0o600, 0o600, 0o600, 0o644]);
  expect(readers.map((fd) => readFileSync(fd, 'utf8'))).toEqual(['old', 'old', 'old']);
  for (const fd of readers) closeSync(fd);
});

test('--no-arguments leaves them out of the file', async () => {
  const file = scratchFile('a.arrows');
  const { pid } = startActor('stay');
  await withOpenUmask('record', '--processes', '--no-arguments', '--pid', `${pid}`, '-d', '1ms', '-o', file);
  expect(notesIn(file, 'process').filter(({ argv }) => argv)).toEqual([]);
  expect([await processesOf(file), modeOf(file)]).toMatchObject([[{ pid, name: 'actor' }], 0o644]);
});

test('report --no-arguments makes files that can be shared from a recording that has them', async () => {
  const [file, ...outputs] = ['a.arrows', 'html', 'trace', 'json', 'processes'].map(scratchFile);
  const { pid } = startActor('thread [ repeat 3000 [ burn 1 nap 5 ] ] stay name 5ec7e7');
  await withOpenUmask('record', '--processes', '--pid', `${pid}`, '-d', '200ms', '-o', file);
  const flags = outputs.flatMap((path) => [`--${basename(path)}`, path]);
  const holdsSecret = async (...more: string[]) => {
    const { stdout } = await withOpenUmask('report', file, ...flags, ...more);
    const [page, ...texts] = outputs.map((path) => readFileSync(path, 'utf8'));
    const columns = Buffer.from(/"columns":"([^"]+)"/.exec(page)[1], 'base64');
    return [stdout, `${page}${inflateSync(columns)}`, ...texts].map((text) => text.includes('5ec7e7'));
  };
  expect(await holdsSecret('--no-arguments')).toEqual(Array(5).fill(false));
  expect(outputs.map(modeOf)).toEqual(Array(4).fill(0o644));
  expect(await processesOf(file, '--no-arguments')).toMatchObject([
    { pid, name: 'actor', unavailable: { argv: expect.stringMatching(/left out/) } },
  ]);
  expect(await holdsSecret()).toEqual(Array(5).fill(true));
});

test("a run's recording has the rows of its result", async () => {
  const file = scratchFile('a.arrows');
  const command = sh(`${actor('hold 32 burn 100 nap 200').join(' ')}; exit 3`);
  const args = ['run', '--processes', '--json', '-', '--record', file, '--', ...command];
  const result = JSON.parse((await isometer(args).ended).stdout);
  const figuresOf = ({ startSeconds, endSeconds, ...row }) => row;
  const rows = await processesOf(file);
  expect(rows.map(figuresOf)).toEqual(result.processTable.map(figuresOf));
  expect(rows.map(({ name }) => name)).toEqual(['sh', 'actor']);
  const { processes, fromSeconds, toSeconds } = await summaryOf(file);
  const total = rows[0].cpuSeconds + rows[1].cpuSeconds + processes.unaccountedCpuSeconds;
  expect(total).toBeCloseTo(cpuSeconds(result), 2);
  // They are on the clock of the readings.
  expect(rows[0].startSeconds).toBeGreaterThanOrEqual(fromSeconds);
  expect(rows[0].endSeconds).toBeLessThanOrEqual(toSeconds);
});

test("a run's recording, and its report, are private only if they hold another user's command line", async (context) => {
  need(context, 'root', 'nobody');
  const modesOf = async (...words: string[]) => {
    const file = scratchFile('a.arrows');
    await isometer(['run', '--record', file, ...words]).ended;
    await isometer(['report', file, '--processes', `${file}.json`]).ended;
    return [file, `${file}.json`].map(modeOf);
  };
  expect(await modesOf('true')).toEqual([0o644, 0o644]);
  expect(await modesOf('--user', 'nobody', 'true')).toEqual([0o600, 0o600]);
  expect(await modesOf(...actor('fork [ user 65534 exec nap 200 ] reap'))).toEqual([0o600, 0o600]);
});

test.for([
  [['--pid', '1', '--no-descendants'], /--no-descendants leaves out/],
  [['--gpu', '0'], /--processes needs --pid/],
  [['--pid', `${2 ** 22 + 1}`], /does not exist/],
  [['--host', '--interval', '0.1ms'], /interval/],
] as const)('record --processes %j is refused, and leaves no file', async ([flags, message]) => {
  const file = scratchFile('a.arrows');
  const { code, stderr } = await isometer(['record', '--processes', '-o', file, ...flags]).ended;
  expect([code, stderr, existsSync(file)]).toEqual([125, expect.stringMatching(message), false]);
});

test('report --processes of a recording without them names the flag', async () => {
  const rows = scratchFile('rows.json');
  const args = ['report', `${import.meta.dirname}/../recording/fixtures/v1.arrows`, '--processes', rows];
  const { code, stderr } = await isometer(args).ended;
  expect([code, stderr, existsSync(rows)]).toEqual([
    125,
    expect.stringContaining('record --processes'),
    false,
  ]);
});
