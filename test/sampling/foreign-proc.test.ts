// In a pid namespace that kept the outer /proc, /proc/1 is the machine's init, and our own pid is 1.
import { uptime } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { need } from '../support/needs.js';
import { CLI, nodeProgram, startProcess } from '../support/node-process.js';
import { projectRoot } from '../support/programs.js';

const FIX = /Mount a \/proc for this pid namespace/;
const UNSHARE = ['unshare', '--pid', '--fork', '--kill-child'];
const PIDUSAGE = `(await import(${JSON.stringify(join(projectRoot, 'dist/pidusage.js'))})).default`;

async function resultOf(wrapper: string[], body: string) {
  const source = `console.log(JSON.stringify(await (async () => { ${body} })()));`;
  const { stdout, stderr, code } = await startProcess([...wrapper, ...nodeProgram(source)]).ended;
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

const FIRST_ROW = `const firstRow = async (watch) => {
  for await (const batch of watch) if (batch.length > 0) return batch.rows()[0];
};`;

const mounting = (mount: string) => [
  ...UNSHARE,
  '--mount',
  'sh',
  '-c',
  `mount ${mount} /proc && exec "$@"`,
  'sh',
];

test.for([
  ["another pid namespace's /proc", UNSHARE],
  ['no /proc', mounting('-t tmpfs none')],
])('with %s, whatever takes a pid refuses it and names the fix', async ([, wrapper], context) => {
  need(context, 'root', 'mounts', 'pid-namespace');
  const errors = await resultOf(
    wrapper,
    `const calls = [
      () => isometer.usage(process.pid),
      async () => isometer.monitor({ pid: process.pid }).close(),
      async () => ${PIDUSAGE}(process.pid),
      () => isometer.counters('task-clock', { threads: 'all' }),
    ];
    return Promise.all(calls.map((call) => call().then(() => 'read', ({ code, message }) => [code, message])));`,
  );
  const codes = ['PROCESS_UNREADABLE', 'PROCESS_UNREADABLE', 'PROCESS_UNREADABLE', 'MONITOR_FAILED'];
  expect(errors).toEqual(codes.map((code) => [code, expect.stringMatching(FIX)]));
});

test.for([[['run', '--', 'echo', 'ran']], [['bench', '-r1', '--show-output', '--style=none', 'echo ran']]])(
  'with no /proc, isometer %j runs its command',
  async ([args], context) => {
    need(context, 'root', 'mounts', 'pid-namespace');
    const ended = await startProcess([...mounting('-t tmpfs none'), ...CLI, ...args]).ended;
    expect(ended).toMatchObject({ code: 0, stdout: 'ran\n' });
  },
);

test('with no /proc, a limit on CPU time is refused, at launch and in an update', async (context) => {
  need(context, 'root', 'mounts', 'pid-namespace');
  const codes = await resultOf(
    mounting('-t tmpfs none'),
    `const limits = { cpuTime: '1s' };
    const containerizer = new isometer.Containerizer();
    await containerizer.launch('job', { command: ['sleep', '30'] });
    const calls = [isometer.run(['true'], { limits }), containerizer.update('job', { limits })];
    const codes = await Promise.all(calls.map((call) => call.then(() => 'accepted', ({ code }) => code)));
    await containerizer.close();
    return codes;`,
  );
  expect(codes).toEqual(['LIMIT_UNENFORCEABLE', 'LIMIT_UNENFORCEABLE']);
});

test("a container without cgroups has reasons in place of another process's figures", async (context) => {
  need(context, 'root', 'pid-namespace');
  const { live, row, ended, peak } = await resultOf(
    UNSHARE,
    `const containerizer = new isometer.Containerizer({ cgroup: false });
    const job = await containerizer.launch('job', { command: ['sleep', '30'] });
    const live = await containerizer.usage('job');
    let row, ended;
    for await (const batch of isometer.monitor(job, { interval: '10ms', events: 'task-clock' })) {
      if (!row && (row = batch.rows()[0])) await containerizer.destroy('job');
      ended ||= batch.ended.length > 0;
    }
    await containerizer.close();
    return { live, row, ended, peak: await isometer.run(['sleep', '0.2'], { cgroup: false }) };`,
  );
  expect([live.cpu, live.memory, live.processes, row.cpu, row.memory, row.perf]).toEqual(
    Array(6).fill(undefined),
  );
  expect(live.unavailable.cpu).toMatch(FIX);
  expect(row.unavailable['cpu.userSeconds']).toMatch(FIX);
  expect(row.unavailable['perf.task_clock']).toMatch(FIX);
  expect(ended).toBe(true);
  expect(peak.memory?.peakRssBytes).toBeUndefined();
  expect(peak.unavailable['memory.peakRssBytes']).toMatch(FIX);
});

test.for([
  [['top', '--pid', '1', '--json', '-n', '1']],
  [['record', '--pid', '1', '-d', '10ms', '-o', '/dev/null']],
])('isometer %j is refused there', async ([args], context) => {
  need(context, 'root', 'pid-namespace');
  const { code, stdout, stderr } = await startProcess([...UNSHARE, ...CLI, ...args]).ended;
  expect([code, stdout]).toEqual([125, '']);
  expect(stderr).toMatch(FIX);
});

test("the host's processes are not counted where hidepid hides some", async (context) => {
  need(context, 'root', 'hidepid');
  // The shell stays as process 1, which the plain user may not see.
  const hiding = [
    ...UNSHARE,
    '--mount',
    'sh',
    '-c',
    'mount -t proc -o hidepid=2,gid=12345 proc /proc; "$@"; exit',
    'sh',
  ];
  const { asRoot, asUser } = await resultOf(
    hiding,
    `${FIRST_ROW}
    const read = () => firstRow(isometer.monitor({ host: true }, { metrics: ['pids'] }));
    const asRoot = await read();
    process.setuid(65534);
    return { asRoot, asUser: await read() };`,
  );
  expect([asRoot.processes, asUser.processes]).toEqual([2, undefined]);
  expect(asUser.unavailable.processes).toMatch(/hidepid/);
});

test('a process that is older than the boot time of our time namespace has its true age', async (context) => {
  need(context, 'root', 'time-namespace');
  const age = `return (await ${PIDUSAGE}(1)).elapsed;`;
  const before = await resultOf([], age);
  const shift = `--boottime=-${Math.floor(uptime()) - 1}`;
  const within = await resultOf(['unshare', '--time', '--fork', shift], age);
  expect(within).toBeGreaterThanOrEqual(before - 10);
  expect(within).toBeLessThanOrEqual((await resultOf([], age)) + 10);
});

test("a run in another time namespace does not take a live owner's cgroups for abandoned", async (context) => {
  need(context, 'root', 'time-namespace', 'cgroup:memory');
  const owner = startProcess([...CLI, 'run', '--', 'sh', '-c', 'echo started; read line; echo survived']);
  await owner.printed(/started/);
  const elsewhere = ['unshare', '--time', '--fork', '--boottime=1000'];
  expect((await startProcess([...elsewhere, ...CLI, 'run', '--', 'sleep', '0.2']).ended).code).toBe(0);
  owner.child.stdin.end('\n');
  expect(await owner.ended).toMatchObject({ code: 0, stdout: 'started\nsurvived\n' });
});
