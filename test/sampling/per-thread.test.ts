import { readdirSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { startActor } from '../support/actor.js';
import { eventually, isEmulated, isRoot } from '../support/machine.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';
import { cpuOf, startWatching } from '../support/watching.js';

const named = (name: string) => `name ${Buffer.from(name).toString('hex')}`;
const readThread = (pid, thread, file) => readFileSync(`/proc/${pid}/task/${thread}/${file}`, 'latin1');
const threadsOf = (pid) => readdirSync(`/proc/${pid}/task`).map(Number);
const allSleep = (pid) => threadsOf(pid).every((thread) => /\) S /.test(readThread(pid, thread, 'stat')));

function watchThreads(target, metrics = ['perThread']) {
  const watching = startWatching([target], { metrics, interval: '20ms' });
  const rowOf = (name) => watching.nextRow((row) => row.target.kind === 'thread' && row.target.name === name);
  return { ...watching, rowOf };
}

/** Runs `body` in a Node of its own under `wrapper`, and gives what it returns. */
async function inChild(wrapper: string[], body: string) {
  const program = nodeProgram(`
    import { spawn } from 'node:child_process';
    import { once } from 'node:events';
    import * as fs from 'node:fs';
    const actor = (script) => spawn(${JSON.stringify(workload('actor'))}, script.split(' '));
    console.log(JSON.stringify(await (async () => { ${body} })()));
    process.exit();`);
  const { stdout, stderr } = await startProcess([...wrapper, ...program]).ended;
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

test('each thread of a tree has its id, its name, and the CPU time that it burned', async (context) => {
  need(context, 'schedstat');
  const actor = startActor(`${named('main')} thread [ ${named('short')} burn 100 say stay ]
    fork [ ${named('child')} thread [ ${named('a) R (b')} burn 200 say stay ] stay ] stay`);
  const { rowOf, began, watch } = watchThreads({ pid: actor.pid });
  for (const pid of [await actor.said(), await actor.said()]) await eventually(() => allSleep(pid));
  for (const [name, seconds] of Object.entries({ main: 0, short: 0.1, child: 0, 'a) R (b': 0.2 })) {
    const row = await rowOf(name);
    const { pid: thread, parent } = row.target;
    expect(watch.targets.find(({ id }) => id === parent).pid).toBe(actor.pid);
    expect(readThread(thread, thread, 'comm')).toBe(`${name}\n`);
    expect(cpuOf(row)).toBeGreaterThan(seconds);
    if (!isEmulated) expect(cpuOf(row)).toBeLessThan(seconds + 0.02);
    const [runNs, waitNs] = readThread(thread, thread, 'schedstat').split(' ').map(Number);
    expect(cpuOf(row)).toBeCloseTo(runNs / 1e9, 8);
    expect(row.scheduler.waitSeconds).toBeCloseTo(waitNs / 1e9, 8);
  }
  expect(began.filter(({ kind }) => kind === 'thread')).toHaveLength(4);

  const alone = watchThreads({ pid: actor.pid, descendants: false });
  await alone.rowOf('main');
  expect(alone.began.flatMap(({ kind, name }) => (kind === 'thread' ? name : []))).toEqual(['main', 'short']);
});

test('a thread that wakes among many that sleep is noticed, and so is its child', async (context) => {
  need(context, 'schedstat');
  const actor = startActor(`repeat 50 [ thread [ stay ] ]
    thread [ ${named('sleeper')} say cue burn 50 fork [ ${named('late')} say stay ] stay ]
    ${named('busy')} repeat 100000 [ burn 0.1 nap 5 ]`);
  onTestFinished(() => void process.kill(actor.pid));
  const { rowOf, nextRow } = watchThreads({ pid: actor.pid }, ['perThread', 'scheduler']);
  await actor.said();
  for (let reading = 0; reading < 3; reading++) await rowOf('sleeper');
  actor.cue();
  await actor.said();
  await rowOf('late');
  expect(cpuOf(await rowOf('sleeper'))).toBeGreaterThan(0.05);
  const tree = await nextRow((row) => row.target.kind !== 'thread');
  expect(tree.scheduler.voluntarySwitches).toBeGreaterThan(50);
});

test('threads agree with pidstat over the same seconds', async (context) => {
  need(context, 'schedstat', 'program:pidstat', 'program:taskset', 'no:emulation');
  // On one CPU, each thread waits while the other runs. They sleep before and after, so both tools see it all.
  const actor = startActor(
    `thread [ say cue burn 1500 say stay ] thread [ say cue call 1500 say stay ] stay`,
  );
  await actor.said();
  await actor.said();
  const [, cpu] = /Cpus_allowed_list:\s+(\d+)/.exec(readThread(actor.pid, actor.pid, 'status'));
  await startProcess(['taskset', '--all-tasks', '--cpu-list', '--pid', cpu, `${actor.pid}`]).ended;
  const workers = threadsOf(actor.pid).filter((thread) => thread !== actor.pid);
  const { nextRow } = watchThreads({ pid: actor.pid });
  const readWorkers = () => Promise.all(workers.map((pid) => nextRow((row) => row.target.pid === pid)));

  const command = ['pidstat', '-t', '-u', '-H', '-T', 'ALL', '-p', `${actor.pid}`, '1'];
  const pidstat = startProcess(command, { env: { ...process.env, LC_ALL: 'C' } });
  // Each second has two tables. Their lines are: time, UID, TGID, TID, and then what the heading names.
  const tables = (heading) => pidstat.output.stdout.split('\n\n').filter((table) => table.includes(heading));
  await eventually(() => tables('usr-ms').length > 0);
  const before = await readWorkers();
  actor.cue();
  actor.cue();
  await actor.said();
  await actor.said();
  const after = await readWorkers();
  const enough = tables('usr-ms').length + 1;
  await eventually(() => tables('usr-ms').length > enough);

  for (const [index, thread] of workers.entries()) {
    const theirs = (heading) =>
      tables(heading).reduce((sum, table) => {
        const [headings, ...lines] = table.split('\n').map((line) => line.split(/\s+/));
        return sum + Number(lines.find((line) => line[3] === `${thread}`)?.[headings.indexOf(heading)] ?? 0);
      }, 0);
    const [user, system] = [theirs('usr-ms') / 1000, theirs('system-ms') / 1000];
    const waited = (theirs('%wait') / theirs('%CPU')) * (user + system);
    const ours = (pick) => pick(after[index]) - pick(before[index]);
    expect(Math.abs(ours(cpuOf) / (user + system) - 1)).toBeLessThan(0.02);
    expect(Math.abs(ours(({ cpu }) => cpu.userSeconds) - user) / (user + system)).toBeLessThan(0.02);
    expect(Math.abs(ours(({ cpu }) => cpu.systemSeconds) - system) / (user + system)).toBeLessThan(0.02);
    expect(Math.abs(ours(({ scheduler }) => scheduler.waitSeconds) / waited - 1)).toBeLessThan(0.02);
  }
});

test('a thread keeps its target when it is renamed, and its target ends with it', async () => {
  const actor = startActor(`thread [ ${named('first')} say cue ${named('second')} say cue ] join stay`);
  const { rowOf, ended, batches } = watchThreads({ pid: actor.pid });
  await actor.said();
  const { id } = (await rowOf('first')).target;
  actor.cue();
  await actor.said();
  expect((await rowOf('second')).target.id).toBe(id);
  expect(batches.flatMap(({ changed }) => changed).map((target) => target.id)).toContain(id);
  actor.cue();
  await eventually(() => ended.length > 0);
  expect(ended.map((target) => target.id)).toEqual([id]);
});

test('a main thread that has exited has ended, and one that exec replaced is a new thread', async () => {
  const actor = startActor(
    `${named('main')} thread [ ${named('other')} burn 60 say cue exec say stay ] stay`,
  );
  const { rowOf, ended } = watchThreads({ pid: actor.pid });
  await actor.said();
  const { id } = (await rowOf('main')).target;
  actor.cue();
  await actor.said();
  expect((await rowOf('exe')).target).toMatchObject({
    pid: actor.pid,
    id: expect.toSatisfy((it) => it !== id),
  });
  expect(ended.map(({ name }) => name).sort()).toEqual(['main', 'other']);

  const leaver = startActor(`${named('main')} thread [ ${named('other')} stay ] say cue end-thread`);
  const left = watchThreads({ pid: leaver.pid });
  await leaver.said();
  await left.rowOf('main');
  leaver.cue();
  await eventually(() => left.ended.length > 0);
  await left.rowOf('other');
  expect(left.ended.map(({ name }) => name)).toEqual(['main']);
});

test('a thread that is born and ends while JavaScript is blocked has its rows', async () => {
  const actor = startActor(`say cue thread [ ${named('brief')} burn 30 nap 300 ] join stay`);
  const { rowOf, rows, ended } = watchThreads({ pid: actor.pid });
  await actor.said();
  await rowOf('actor');
  actor.cue();
  const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
  while (threadsOf(actor.pid).length === 1) block();
  while (threadsOf(actor.pid).length === 2) block();
  await eventually(() => ended.length > 0);
  expect(ended).toMatchObject([{ name: 'brief', kind: 'thread' }]);
  expect(cpuOf(rows.findLast(({ target }) => target.id === ended[0].id))).toBeGreaterThan(0.03);
});

test.for([
  ['that is kept open', 1024],
  ['that the descriptor limit has it reopen', 64],
])('a reused thread id is a new child, in a file %s', async ([, limit], context) => {
  need(context, 'pid-namespace', 'program:prlimit');
  const namespace = [
    'unshare',
    ...(isRoot ? [] : ['--map-root-user']),
    '--pid',
    '--kill-child',
    '--mount-proc',
  ];
  const attempt = () =>
    inChild(
      [...namespace, 'prlimit', `--nofile=${limit}`],
      `const child = actor('repeat 40 [ thread [ stay ] ] say cue repeat 2 [ next-pid 900 thread [ cue ] join ] stay');
     await once(child.stdout, 'data');
     const [seen, ended] = [new Set(), []];
     let isCued = false;
     setTimeout(() => console.error('no new child', seen, fs.readdirSync(\`/proc/\${child.pid}/task\`)) + process.exit(), 20_000);
     for await (const batch of isometer.monitor([{ pid: child.pid }], { metrics: ['perThread'], interval: '50ms', batchInterval: '50ms' })) {
       if (fs.existsSync('/proc/self/task/900')) return 'taken';
       if (!isCued) child.stdin.write('.');
       isCued = true;
       ended.push(...batch.ended.map(({ pid }) => pid));
       for (const { target } of batch.rows()) {
         if (target.pid !== 900 || seen.has(target.id)) continue;
         if (seen.add(target.id).size === 2) return ended;
         child.stdin.write('.');
       }
     }`,
    );
  // On a busy machine the monitor starts more threads, and one may take the id that was meant for the actor's.
  let ended = await attempt();
  for (let retries = 3; ended === 'taken' && retries > 0; retries--) ended = await attempt();
  expect(ended).toEqual([900]);
});

test('thousands of threads are read under a low limit, and leave most of it free', async () => {
  const threads = isEmulated ? 200 : 2000;
  const { rows, open } = await inChild(
    ['sh', '-c', 'ulimit -n 256 && exec "$@"', 'sh'],
    `const child = actor('repeat ${threads} [ thread [ stay ] ] say stay');
     await once(child.stdout, 'data');
     for await (const batch of isometer.monitor([{ pid: child.pid }], { metrics: ['perThread', 'scheduler'] })) {
       const ids = new Set(batch.rows().flatMap(({ target, cpu }) => (cpu ? target.pid : [])));
       if (ids.size > 0) return { rows: ids.size, open: fs.readdirSync('/proc/self/fd').length };
     }`,
  );
  expect(rows).toBe(threads + 1);
  expect(open).toBeLessThan(128);
});
