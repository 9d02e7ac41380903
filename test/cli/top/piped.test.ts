import { expect, test } from 'vitest';
import { startActor } from '../../support/actor.js';
import { actor, containerizer, firstLine, MiB, needCgroups } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { isometer } from '../../support/node-process.js';

const parse = (text: string) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** Milliseconds of CPU time, from every row but the first. */
const integrate = (rows) =>
  rows
    .slice(1)
    .reduce((sum, row, index) => sum + (row.cpuPercent / 100) * (row.timestamp - rows[index].timestamp), 0);

test("a tree's rows add up to the CPU time of its children, long-lived or brief, and end with it", async () => {
  const tree = startActor(
    'hold 32 say cue fork [ burn 400 ] reap repeat 40 [ fork [ burn 10 ] reap ] say stay',
  );
  await tree.said();
  const top = isometer(['top', '--pid', `${tree.pid}`, '--json', '-i', '250ms']);
  const rows = () => parse(top.output.stdout).filter(({ pid }) => pid === tree.pid);
  await eventually(() => rows().length > 0);
  tree.cue();
  await tree.said();
  const count = rows().length;
  await eventually(() => rows().length > count + 1);
  expect(integrate(rows())).toBeGreaterThan(650);
  expect(integrate(rows())).toBeLessThan(1050);
  expect(rows().at(-1).memoryBytes / MiB).toBeCloseTo(34, -1);
  expect(rows().at(-1).writeBytesCounts).toBe('dirtied');
  await tree.stop();
  expect(await top.ended).toMatchObject({ code: 0, stderr: '' });
});

test('a cgroup shows its CPU time, memory, limits and processes', async (context) => {
  needCgroups(context, 'memory', 'cpu');
  const owner = containerizer();
  const { id, pid, stdout } = await owner.launch('job', {
    command: actor('hold 50 say burn 600000'),
    stdio: 'pipe',
    limits: { memory: '200MiB', cpus: 0.2 },
  });
  await firstLine(stdout);
  const { cgroups } = await owner.status(id);
  const rowsOf = async (directory, ...more) =>
    parse((await isometer(['top', '--cgroup', directory, '--json', '-n', '2', ...more]).ended).stdout);
  const rows = (await Promise.all(cgroups.map((directory) => rowsOf(directory)))).map((all) =>
    all.findLast(({ cgroup }) => cgroup === all[0].cgroup),
  );
  const limited = rows.find((row) => row.memoryLimitBytes === 200 * MiB);
  expect(limited.memoryPercent).toBeCloseTo(27, -1);
  const throttled = rows.find((row) => row.cpuLimit === 0.2);
  expect(throttled.cpuPercent).toBeGreaterThan(1);
  expect(throttled.cpuPercent).toBeLessThan(30);
  expect((await rowsOf(cgroups[0], '--processes', '-i', '100ms')).map((row) => row.pid)).toEqual([pid, pid]);
});

test('plain rows show a name as text, follow a change of name, and stop at the count', async () => {
  const tree = startActor(`say cue name ${Buffer.from('a) S (\x1b[2J\n').toString('hex')}e8a1 stay`);
  await tree.said();
  const top = isometer(['top', '-p', `${tree.pid}`, '-i', '100ms']);
  await top.printed(/ actor\n/);
  tree.cue();
  await top.printed(/ a\) S \(\\x1b\[2J\\n\ufffd\n/);
  const { stdout, code } = await isometer(['top', '-p', `${tree.pid}`, '-i', '100ms', '-n', '3']).ended;
  expect([code, stdout.match(/^TIME +PID +CPU%.* WRITE\/s /gm).length]).toEqual([0, 3]);
});

test('it ends quietly when its reader goes', async () => {
  const top = isometer(['top', '--processes', '-i', '100ms']);
  await top.printed(/NAME/);
  top.child.stdout.destroy();
  expect(await top.ended).toMatchObject({ code: 0, stderr: '' });
});

test.for([
  [['--sort', 'memroy'], /Did you mean "?memory/],
  [['-i', '1ms'], /100ms or more/],
  [['-n', '0'], /--iterations/],
  [['-p', '4194305'], /does not exist/],
  [['--cgroup', '/no/such'], /no cgroup/],
])('%j is refused', async ([args, message]) => {
  expect(await isometer(['top', ...args]).ended).toMatchObject({
    code: 125,
    stdout: '',
    stderr: expect.stringMatching(message),
  });
});
