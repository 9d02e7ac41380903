import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { expect, test } from 'vitest';
import { Store } from '../../lib/broker/runtime/store.js';
import { isAlive, MiB, SLEEP, scratchDirectory } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { HOST, ISOLATION, join, openBroker, UNTIL_DONE, workDirectory } from './harness.js';
import { launch, sorted, task, volume } from './simulation.js';

const FIXTURE = `${import.meta.dirname}/fixtures/work-directory-v1`;
const SMALL = 'cpus:0.5;mem:48';

test('tasks, volumes and unacknowledged updates outlive a restart (SlaveRecovery, KillTask, ResourceStatistics, RecoverTaskStatusUpdateManager)', async () => {
  const { broker, workDir } = await openBroker();
  const before = await join(broker, { id: 'f', autoAcknowledge: false });
  const made = volume('v');
  const executor = { id: 'e', resources: 'cpus:0.1;mem:32;disk:1' };
  await before.accept([
    { type: 'create', volumes: made },
    launch(
      task('watcher', made.plus(SMALL), { command: 'while test -d v; do sleep 0.02; done; exit 1' }),
      task('meanwhile', SMALL, { command: `${UNTIL_DONE}; exit 7` }),
    ),
    { type: 'launchGroup', executor, tasks: [task('member', SMALL, { command: SLEEP })] },
  ]);
  await eventually(() => broker.state().tasks.every(({ state }) => state === 'TASK_RUNNING'));
  const { used, tasks } = broker.state();
  const { agentId } = broker;
  await broker.close();
  await before.framework.wait();
  const { sandbox, containerId } = tasks.find(({ id }) => id === 'meanwhile');
  writeFileSync(`${sandbox}/done`, '');
  await eventually(() => existsSync(`${workDir}/containers/${containerId}/exit.json`));

  const { broker: restarted, warnings } = await openBroker({ workDir });
  expect([restarted.agentId, sorted(restarted.state().used)]).toEqual([agentId, sorted(used.minus(SMALL))]);
  const after = await join(restarted, { id: 'f' });
  expect(await after.ended('meanwhile')).toMatchObject({
    state: 'TASK_FAILED',
    termination: { exitCode: 7 },
  });
  expect(after.updates).toEqual(expect.arrayContaining(before.updates));
  expect(before.updates).toHaveLength(3);
  expect((await after.framework.usage('watcher')).requests).toEqual({ cpus: 0.5, memoryBytes: 48 * MiB });
  for (const id of ['watcher', 'member']) {
    const { pid } = await after.running(id);
    await after.framework.kill(id);
    expect([(await after.ended(id)).termination.signal, isAlive(pid)]).toEqual(['SIGTERM', false]);
    expect((await after.ended(id)).state).toBe('TASK_KILLED');
  }
  await eventually(() => restarted.state().used.isEmpty);
  expect(sorted(await after.pool())).toBe(sorted(restarted.state().total));
  expect(warnings).toEqual([]);
});

test('a start with resources that no longer cover a volume fails, and loses nothing (IncompatibleCheckpointedResources)', async () => {
  const { broker, workDir } = await openBroker();
  const made = await broker.createVolume({ role: 'db', id: 'v', size: 200 });
  await broker.close();
  await expect(openBroker({ workDir, resources: 'disk:1000' })).rejects.toMatchObject({
    code: 'RECOVERY_FAILED',
    message: expect.stringContaining('disk(db):200 is missing'),
  });
  expect((await openBroker({ workDir })).broker.volumes()).toEqual([made]);
});

function fromFixture() {
  const workDir = workDirectory();
  cpSync(FIXTURE, workDir, { recursive: true });
  return { workDir, state: `${workDir}/broker/state.jsonl` };
}

test('a work directory of version 1 opens, and what a crash cut short in it is finished', async () => {
  const { workDir, state } = fromFixture();
  appendFileSync(state, '{"volume/unfinis');
  const { broker } = await openBroker({ workDir });
  expect(sorted(broker.state().total)).toBe(
    'cpus(web, dynamic):1;cpus:3;disk(db):128;disk(db)[kept:data, shared]:64;disk(db)[reborn:reborn]:64;disk:64;mem:1024',
  );
  expect(broker.volumes().map(({ path }) => readdirSync(path))).toEqual([['file'], []]);
  const client = await join(broker, { id: 'builds' });
  expect(await Promise.all(['done', 'cut short', 'member'].map(client.ended))).toMatchObject([
    { state: 'TASK_FAILED', termination: { exitCode: 3 } },
    { state: 'TASK_LOST', reason: 'REASON_SLAVE_RESTARTED' },
    { state: 'TASK_LOST', executorId: 'pod' },
  ]);
  await expect(broker.subscribe({ name: 'gone', id: 'gone' })).rejects.toMatchObject({
    code: 'FRAMEWORK_REMOVED',
  });
  await broker.close();
  expect((await openBroker({ workDir })).broker.state().used.isEmpty).toBe(true);
});

test.each([
  ['"version":1', '"version":3', 'Use a newer isometer'],
  ['{"reservations/', '?"reservations/', 'is damaged'],
  ['"scalar":64', '"scalar":-1', 'negative'],
])('a state with %s changed to %s is refused, and left as it is', async (from, to, reason) => {
  const { workDir, state } = fromFixture();
  const text = readFileSync(state, 'utf8').replaceAll(from, to);
  writeFileSync(state, text);
  await expect(openBroker({ workDir })).rejects.toMatchObject({
    code: 'RECOVERY_FAILED',
    message: expect.stringContaining(reason),
  });
  expect([readFileSync(state, 'utf8'), readdirSync(`${workDir}/volumes/roles/db/reborn`)]).toEqual([
    text,
    ['old'],
  ]);
});

test.for(['broker-state-v1.jsonl', 'broker-state-v2.jsonl'])(
  'the reservations of %s can be changed, and are each counted once at the next start',
  async (name) => {
    const workDir = workDirectory();
    const state = `${workDir}/broker/state.jsonl`;
    cpSync(`${import.meta.dirname}/../formats/fixtures/${name}`, state);
    const { broker } = await openBroker({ workDir });
    await broker.unreserve('cpus(ci):0.25');
    await broker.reserve('cpus(web):2');
    await broker.close();
    expect(readFileSync(state, 'utf8')).toMatch(/^{"format":"isometer-broker","version":2}/);
    const { total } = (await openBroker({ workDir })).broker.state();
    expect(`${total.filter(({ reservation }) => reservation?.type === 'dynamic')}`.split(';').sort()).toEqual(
      [
        'cpus(ci, dynamic):0.75',
        'cpus(web, dynamic):2',
        'disk(ci, dynamic):48',
        'disk(ci, dynamic)[cache:cache]:16',
      ],
    );
  },
);

test('the store stays small, and loses nothing that is written while it is compacted', async () => {
  const path = `${scratchDirectory()}/broker/state.jsonl`;
  const { store } = await Store.open(path);
  for (let count = 0; count < 300; count++) {
    store.write(
      new Map([
        ['large', `${count}`.padEnd(20_000)],
        [`small/${count}`, count],
        [`small/${count - 100}`, null],
      ]),
    );
    await (count % 30 === 0 ? store.synced : new Promise(setImmediate));
  }
  await store.close();
  expect(statSync(path).size).toBeLessThan(3 * MiB);
  const reopened = await Store.open(path);
  await reopened.store.close();
  expect([...reopened.records.values()]).toEqual([
    '299'.padEnd(20_000),
    ...Array.from({ length: 100 }, (_, index) => 200 + index),
  ]);
});

test("the JavaScript thread and libuv's pool never write the state", async (context) => {
  need(context, 'strace');
  const workDir = realpathSync(workDirectory());
  const [state, trace] = [`${workDir}/broker/state.jsonl`, `${scratchDirectory()}/trace`];
  const program = nodeProgram(`
    const broker = await isometer.Broker.open(${JSON.stringify({ workDir, resources: HOST, isolation: ISOLATION })});
    await broker.reserve('cpus(db):1');
    // What is not awaited still reaches the file.
    void broker.reserve('cpus(web):1');
    process.exit();`);
  const calls = ['-e', 'trace=write,rename,renameat,renameat2,fsync,fdatasync', '-e', 'signal=none'];
  const paths = ['-P', state, '-P', `${state}.partial`];
  await startProcess(['strace', '-fqq', '--decode-pids=comm', '-o', trace, ...calls, ...paths, ...program])
    .ended;
  const threads = readFileSync(trace, 'utf8').match(/(?<=^\d+<)[^>]+/gm);
  expect(new Set(threads)).toEqual(new Set(['isometer-work']));
  expect(readFileSync(state, 'utf8')).toContain('"web"');
});

test('while its state cannot be written, the broker acknowledges nothing, and afterwards goes on', async (context) => {
  need(context, 'program:prlimit');
  const workDir = workDirectory();
  const { ended } = startProcess(
    nodeProgram(`
      const { execFileSync } = await import('node:child_process');
      const limitFiles = (size) => execFileSync('prlimit', ['--pid', process.pid, '--fsize=' + size + ':']);
      const broker = await isometer.Broker.open(${JSON.stringify({ workDir, resources: HOST, isolation: ISOLATION })});
      const create = (id) => broker.createVolume({ role: 'db', id, size: 1 }).then(() => 'made', ({ message }) => message);
      limitFiles(150);
      console.log(await create('first'));
      console.log(await create('refused'));
      limitFiles('unlimited');
      while ((await create('second')) !== 'made') await new Promise((resolve) => setTimeout(resolve, 20));`),
  );
  const { stdout, code } = await ended;
  expect([code, ...stdout.trim().split('\n')]).toEqual([
    0,
    expect.stringContaining('takes effect if'),
    expect.stringContaining('EFBIG'),
  ]);
  const { broker } = await openBroker({ workDir });
  expect(broker.volumes().map(({ id, path }) => [id, existsSync(path)])).toEqual([
    ['first', true],
    ['second', true],
  ]);
});
