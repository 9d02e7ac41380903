import { existsSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { Broker, Resources } from '../../lib/index.js';
import { FIRST, fakeGpuNodes } from '../isolators/gpu/machine.js';
import { containerizer, isAlive, MiB, needCgroups, SLEEP } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { HOST, ISOLATION, join, openBroker, UNTIL_DONE, workDirectory } from './harness.js';
import { launch, task } from './simulation.js';

const SMALL = 'cpus:0.1;mem:32';
const group = (id, ...tasks) => ({
  type: 'launchGroup',
  executor: { id, resources: `${SMALL};disk:1` },
  tasks,
});
const outputOf = ({ sandbox }) => readFileSync(`${sandbox}/stdout`, 'utf8');
const GREEDY = [process.execPath, '-e', 'const all = []; for (;;) all.push(Buffer.alloc(2 ** 22, 1))'];

test('each way in which a task ends has its state and reason', async () => {
  const { broker, workDir, warnings } = await openBroker();
  const client = await join(broker);
  const odd = 'näme with. dots';
  await client.accept([
    launch(
      task(odd, SMALL, { command: 'printf %s "$TOKEN" | wc -c; pwd', env: { TOKEN: 'hunter2' } }),
      task('fails', SMALL, { command: 'exit 42' }),
      task('missing', SMALL, { command: ['no-such-program'], env: { TOKEN: 'hunter2' } }),
      task('late', SMALL, { command: SLEEP, maxCompletionTime: 30 }),
      task('polite', SMALL, { command: 'trap "exit 0" TERM; echo up; while :; do sleep 0.02; done' }),
      task('deaf', SMALL, { command: 'trap "" TERM; echo up; sleep 600' }),
    ),
  ]);
  for (const id of ['polite', 'deaf']) {
    const status = await client.running(id);
    await eventually(() => outputOf(status));
    await client.framework.kill(id, { killGrace: id === 'deaf' ? 50 : '1m' });
  }
  const endings = await Promise.all([odd, 'fails', 'missing', 'late', 'polite', 'deaf'].map(client.ended));
  expect(endings).toMatchObject([
    {
      state: 'TASK_FINISHED',
      termination: { exitCode: 0, usage: { cpu: { userSeconds: expect.any(Number) } } },
    },
    { state: 'TASK_FAILED', termination: { exitCode: 42, status: 42 << 8 } },
    { state: 'TASK_FAILED', reason: 'REASON_CONTAINER_LAUNCH_FAILED', errorCode: 'COMMAND_NOT_FOUND' },
    { state: 'TASK_FAILED', reason: 'REASON_MAX_COMPLETION_TIME_REACHED' },
    { state: 'TASK_KILLED', termination: { exitCode: 0 } },
    { state: 'TASK_KILLED', termination: { signal: 'SIGKILL' } },
  ]);
  expect(outputOf(endings[0])).toBe(`7\n${endings[0].sandbox}\n`);
  expect(client.updates.filter(({ taskId }) => taskId === odd).map(({ state }) => state)).toEqual([
    'TASK_STARTING',
    'TASK_RUNNING',
    'TASK_FINISHED',
  ]);
  expect((await client.pool()).equals(HOST)).toBe(true);
  expect(broker.state().tasks).toEqual([]);
  expect(warnings).toEqual([]);
  expect(
    JSON.stringify([client.updates, readFileSync(`${workDir}/broker/state.jsonl`, 'utf8')]),
  ).not.toContain('hunter2');
  expect(broker.metrics()).toMatchObject({
    'slave/tasks_failed': 3,
    'master/tasks_killed': 2,
    'slave/container_launch_errors': 1,
  });
});

test('a task, and a group, are held to their memory', async (context) => {
  needCgroups(context, 'memory');
  const client = await join((await openBroker({ limitSwap: true })).broker);
  const own = { shareCgroups: false };
  await client.accept([
    launch(task('alone', SMALL, { command: GREEDY })),
    group('shared', task('member', SMALL, { command: GREEDY })),
    group(
      'apart',
      task('limited', SMALL, { command: GREEDY, limits: { mem: 96 }, ...own }),
      task('sibling', SMALL, { command: SLEEP, ...own }),
    ),
  ]);
  const endings = await Promise.all(['alone', 'member', 'limited', 'sibling'].map(client.ended));
  const limited = { state: 'TASK_FAILED', reason: 'REASON_CONTAINER_LIMITATION_MEMORY' };
  expect(endings).toMatchObject([limited, limited, limited, { state: 'TASK_KILLED' }]);
  expect(endings[0].termination.usage.memory.peakBytes / MiB).toBeCloseTo(32, -1);
  expect(endings[2].termination.usage.memory.peakBytes / MiB).toBeCloseTo(96, -1);
});

test("a group is nested in one container, which grows and shrinks, on a containerizer that has others' too", async () => {
  const workDir = workDirectory();
  const owner = containerizer({ workDir, isolation: ISOLATION });
  await owner.launch('standalone', { command: SLEEP });
  const broker = await Broker.attach({ containerizer: owner, workDir, resources: Resources.from(HOST) });
  const client = await join(broker);
  const executorEnded = new Promise((resolve) => client.framework.on('executorEnded', resolve));
  await client.accept([group('e', task('brief', SMALL), task('waits', SMALL, { command: UNTIL_DONE }))]);
  const [brief, waits] = await Promise.all([client.ended('brief'), client.running('waits')]);
  const [root] = waits.containerId.split('.');
  await eventually(async () => (await owner.status(root)).requests.cpus === 0.2);
  await client.accept([group('e', task('later', 'cpus:1', { command: SLEEP }))]);
  const later = await client.running('later');
  expect((await owner.status(root)).requests).toEqual({ cpus: 1.2, memoryBytes: 64 * MiB });
  expect(await owner.list()).toEqual(['standalone', root, waits.containerId, later.containerId]);
  const executor = { frameworkId: client.framework.id, executorId: 'e', executorName: 'e' };
  expect((await owner.list()).slice(0, 3).map((id) => broker.ownerOf(id))).toEqual([
    undefined,
    executor,
    { ...executor, taskId: 'waits' },
  ]);
  writeFileSync(`${waits.sandbox}/done`, '');
  expect([brief.state, (await client.ended('waits')).state]).toEqual(['TASK_FINISHED', 'TASK_FINISHED']);
  await client.framework.shutdown('e');
  expect(await executorEnded).toMatchObject({ executorId: 'e' });
  await broker.close();
  expect(await owner.list()).toEqual(['standalone']);
});

test("a group's task sees exactly its one GPU (DefaultExecutorVerifyDeviceAccess)", async (context) => {
  const { probe } = fakeGpuNodes(context);
  const { broker } = await openBroker();
  expect(broker.state().total.amount('gpus')).toBe(3);
  const client = await join(broker, { capabilities: ['GPU_RESOURCES'] });
  const command = ['sh', '-c', 'echo $CUDA_VISIBLE_DEVICES; exec "$@"', 'sh', ...probe];
  await client.accept([
    group('e', task('one', `${SMALL};gpus:1`, { command })),
    launch(task('none', SMALL, { command })),
  ]);
  expect(outputOf(await client.ended('one'))).toBe(`${FIRST}\nopen EPERM EPERM\n`);
  expect(outputOf(await client.ended('none'))).toBe('\nEPERM EPERM EPERM\n');
  await eventually(() => broker.state().used.isEmpty);
  await client.accept([launch(task('all', `${SMALL};gpus:3`, { command: probe }))]);
  expect(outputOf(await client.ended('all'))).toBe('open open open\n');
});

test('iteration goes on across loops, acknowledges what was handled, and ends with a failover', async () => {
  const { broker } = await openBroker();
  const framework = await broker.subscribe({ name: 'loop' });
  const seen = [];
  let pid = 0;
  for await (const event of framework) {
    if (event.type === 'offer' && seen.length === 0)
      await framework.accept(event.offer, [launch(task('t', SMALL, { command: SLEEP }))]);
    seen.push(event.status?.state ?? event.type);
    pid = event.status?.pid;
    if (event.status?.state === 'TASK_RUNNING') break;
  }
  const successor = await broker.subscribe({ name: 'loop', id: framework.id });
  for await (const event of framework) seen.push(event.error);
  expect(seen).toEqual(['offer', 'TASK_STARTING', 'TASK_RUNNING', 'Framework failed over']);
  await expect(framework.kill('t')).rejects.toMatchObject({ code: 'CLOSED' });
  expect([broker.subscriptionOf(framework.id), isAlive(pid)]).toEqual([successor, true]);
  await successor[Symbol.asyncDispose]();
  expect([broker.subscriptionOf(framework.id), isAlive(pid)]).toEqual([undefined, false]);
});

test('an old sandbox is removed, and that of a running task is not', async () => {
  const { broker } = await openBroker({ keepSandboxes: 0 });
  const client = await join(broker);
  const pair = (prefix) => [task(`${prefix}stays`, SMALL, { command: SLEEP }), task(`${prefix}ends`, SMALL)];
  await client.accept([launch(...pair('')), group('e', ...pair('nested '))]);
  for (const prefix of ['', 'nested ']) {
    const [stays, ends] = await Promise.all([
      client.running(`${prefix}stays`),
      client.ended(`${prefix}ends`),
    ]);
    await eventually(() => !existsSync(ends.sandbox));
    expect(statSync(stays.sandbox).mode & 0o777).toBe(0o750);
    const runtime = ends.sandbox.replace('/sandboxes/', '/containers/');
    await eventually(() => !existsSync(runtime));
    expect(existsSync(dirname(runtime))).toBe(true);
  }
});

test('a broker that is only ever open for a moment removes old sandboxes, and a failed launch leaves none', async () => {
  const { broker, workDir } = await openBroker();
  const client = await join(broker);
  await client.accept([
    launch(task('old', SMALL), task('new', SMALL), task('bad', SMALL, { command: ['/none'] })),
  ]);
  const [old, recent] = await Promise.all(['old', 'new', 'bad'].map(client.ended));
  await eventually(() => broker.state().tasks.length === 0);
  await broker.close();
  expect(readdirSync(`${workDir}/sandboxes`)).toHaveLength(2);
  utimesSync(old.sandbox, 0, 0);
  await openBroker({ workDir });
  await eventually(() => !existsSync(old.sandbox));
  expect(existsSync(recent.sandbox)).toBe(true);
});

test('with no memory cgroup, a broker is refused at the start, unless it offers no memory', async () => {
  const options = { workDir: workDirectory(), cgroup: false, isolation: undefined };
  await expect(openBroker(options)).rejects.toMatchObject({
    code: 'LIMIT_UNENFORCEABLE',
    message: expect.stringContaining('posix/cpu,posix/mem'),
  });
  const client = await join((await openBroker({ ...options, resources: 'cpus:1;mem:0' })).broker);
  await client.accept([launch(task('t', 'cpus:1'))]);
  expect((await client.ended('t')).state).toBe('TASK_FINISHED');
});

test('a broker keeps the process alive only while it is awaited', async () => {
  const { ended } = startProcess(
    nodeProgram(`
      const broker = await isometer.Broker.open(${JSON.stringify({ workDir: workDirectory(), isolation: ISOLATION })});
      const framework = await broker.subscribe({ name: 'brief' });
      for await (const { offer, status } of framework) {
        if (offer) await framework.accept(offer, ${JSON.stringify([launch(task('t', SMALL, { command: SLEEP }))])});
        if (status?.state === 'TASK_RUNNING') break;
      }
      console.log('running');`),
  );
  expect(await ended).toMatchObject({ code: 0, stdout: 'running\n', stderr: '' });
});

test.each([
  [{ workDir: '' }, 'needs a workDir'],
  [{ weights: { a: 0 } }, 'not a number above 0'],
  [{ offerTimeout: 0 }, 'too short'],
  [{ resources: 'cpus:-1' }, 'negative'],
  [{ resources: 'gpus:1' }, 'count needs devices'],
  [{ alocationInterval: 5 }, 'Did you mean "allocationInterval"'],
])('the options %j are refused, and nothing is made', async (options, reason) => {
  const workDir = `${import.meta.dirname}/never-made`;
  await expect(Broker.open({ workDir, ...options })).rejects.toThrow(reason);
  expect(existsSync(workDir)).toBe(false);
});
