import {
  chmodSync,
  chownSync,
  cpSync,
  existsSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { posix } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { containerId, startAgent, TestAgent } from '../support/agent.js';
import { actor, isAlive, SLEEP, scratchDirectory } from '../support/containers.js';
import { eventually, isRoot } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { useNvml } from '../support/nvml.js';
import { ownCgroup } from '../support/own-cgroups.js';

const COUNTERS = ['cpus_user_time_secs', 'cpus_system_time_secs', 'cpus_nr_periods', 'cpus_nr_throttled'];

async function listed(agent) {
  const { json } = await agent.request('/containers');
  return Object.fromEntries(json.map((entry) => [entry.container_id, entry]));
}

test.for(['--cgroup', '--no-cgroup'])(
  'after kill -9 under load all is back, no counter has fallen, and exits are reported: %s',
  async (flag) => {
    const agent = await startAgent({ args: [flag] });
    const busy = ['busy1', 'busy2'];
    for (const id of busy) await agent.launch(id, ['nice', ...actor('burn 600000')]);
    await agent.launch('busy1.nested', SLEEP);
    await agent.launch('meanwhile', 'mkfifo cue; read line <cue; exit 7');
    const acknowledged = new Map();
    let next = 0;
    const churn = async () => {
      for (;;) {
        const number = next++;
        await agent.launch(`short${number}`, `exit ${number % 200}`);
        acknowledged.set(`short${number}`, (number % 200) << 8);
      }
    };
    const cpuOf = ({ statistics }) => statistics.cpus_user_time_secs + statistics.cpus_system_time_secs;

    for (const round of [1, 2]) {
      const load = Promise.allSettled([churn(), churn(), churn()]);
      await eventually(() => acknowledged.size >= round * 6);
      const before = await listed(agent);
      await agent.stop('SIGKILL');
      await load;
      if (round === 1) {
        writeFileSync(`${agent.workDir}/sandboxes/meanwhile/cue`, '\n');
        await eventually(() => !isAlive(before.meanwhile.status.executor_pid));
      }
      const after = await listed(await agent.start());
      for (const id of busy) {
        expect(after[id].status).toEqual(before[id].status);
        expect(cpuOf(after[id])).toBeGreaterThan(0);
        for (const key of COUNTERS.filter((each) => each in before[id].statistics)) {
          expect(after[id].statistics[key]).toBeGreaterThanOrEqual(before[id].statistics[key]);
        }
      }
      expect(await agent.wait('meanwhile')).toEqual({ exit_status: 7 << 8 });
      for (const [id, status] of acknowledged)
        expect([id, await agent.wait(id)]).toEqual([id, { exit_status: status }]);
    }
    await agent.kill('busy1.nested');
    expect(await agent.wait('busy1.nested')).toEqual({ exit_status: 9 });
  },
);

test('SIGTERM answers waiters, removes the socket, and leaves containers for the next start', async () => {
  const agent = await startAgent();
  await agent.launch('job', SLEEP);
  const waiting = agent.call('WAIT_CONTAINER', { container_id: containerId('job') });
  const { status } = (await listed(agent)).job;
  agent.child.kill('SIGHUP');
  expect((await agent.request('/health')).status).toBe(200);
  expect(await agent.stop()).toEqual({ code: 0, signal: null });
  expect((await waiting).status).toBe(503);
  expect(existsSync(agent.socket)).toBe(false);
  expect(agent.log).toHaveLength(agent.output.trim().split('\n').length);
  expect(isAlive(status.executor_pid)).toBe(true);

  await agent.start();
  const messages = agent.log.map(({ message }) => message);
  expect(messages.indexOf('recovered')).toBeLessThan(messages.indexOf('ready'));
  expect(agent.log).toContainEqual(expect.objectContaining({ message: 'recovered', running: 1 }));
  expect((await listed(agent)).job.status).toEqual(status);
});

test('a second agent takes nothing from the first', async () => {
  const agent = await startAgent();
  const other = scratchDirectory();
  writeFileSync(`${other}/notes`, 'kept');
  const cases = [
    [['--work-dir', other, '--socket', agent.socket], 'socket .* is in use'],
    [['--work-dir', other, '--socket', `${other}/notes`], 'is not a socket'],
    [['--work-dir', other, '--port', `${agent.port}`], 'port .* it is in use'],
    [['--work-dir', agent.workDir, '--socket', `${other}/second.sock`], 'work directory .* is in use'],
  ];
  const results = await Promise.all(cases.map(([args]) => isometer(['agent', '--port=0', ...args]).ended));
  expect(results).toMatchObject(
    cases.map(([, fault]) => ({ code: 125, stderr: expect.stringMatching(fault) })),
  );
  expect((await agent.request('/health')).status).toBe(200);
  expect(readFileSync(`${other}/notes`, 'utf8')).toBe('kept');
  for (const name of ['agent.sock', 'second.sock']) expect(existsSync(`${other}/${name}`)).toBe(false);
});

test('an old sandbox goes and its termination stays; recent, running and damaged ones are kept', async () => {
  const agent = await startAgent({
    args: ['--gc_delay=100weeks', '--gc_disk_headroom=0', '--disk_watch_interval=10ms'],
  });
  const sandbox = (id) => `${agent.workDir}/sandboxes/${id}`;
  const age = (id) => utimesSync(sandbox(id), 0, 0);
  for (const id of ['damaged', 'recent', 'running']) await agent.launch(id, SLEEP);
  await agent.launch('z-old', 'exit 3');
  await agent.wait('z-old');
  const { executor_pid } = (await listed(agent)).recent.status;
  await agent.stop();
  process.kill(executor_pid, 'SIGKILL');
  await eventually(() => existsSync(`${agent.workDir}/containers/recent/exit.json`));
  const checkpoint = `${agent.workDir}/containers/damaged/container.json`;
  writeFileSync(checkpoint, '{');
  cpSync(`${import.meta.dirname}/fixtures/terminations-v1`, `${agent.workDir}/terminations`, {
    recursive: true,
  });
  for (const id of ['damaged', 'recent', 'running', 'z-old']) age(id);
  await agent.start();
  const remove = () => agent.call('REMOVE_CONTAINER', { container_id: containerId('damaged') });
  onTestFinished(remove);

  await eventually(() => !existsSync(sandbox('z-old')));
  expect(['damaged', 'recent', 'running'].filter((id) => !existsSync(sandbox(id)))).toEqual([]);
  expect(await agent.wait('z-old')).toEqual({ exit_status: 3 << 8 });
  expect((await agent.request('/metrics/snapshot')).json['slave/recovery_errors']).toBe(1);

  // The first version of the stored terminations.
  expect(await agent.wait('oom')).toMatchObject({
    exit_status: 9,
    limitation: { resources: [{ scalar: { value: 32 } }] },
  });
  const stuck = await agent.call('WAIT_CONTAINER', { container_id: containerId('stuck') });
  expect(stuck).toMatchObject({ status: 500, text: expect.stringContaining('could not be killed') });
});

test('a cgroups_root that is missing is made, and removed again', async (context) => {
  need(context, 'v1:memory', 'v1-root');
  const { path: own, name: ownPath } = ownCgroup(1, 'memory');
  const name = `agent-test-${process.pid}`;
  const agent = await startAgent({ args: [`--cgroups_root=${posix.join(ownPath, name).slice(1)}`] });
  await agent.launch('job', ['cat', '/proc/self/cgroup']);
  await agent.wait('job');
  await agent.stop();
  expect(readFileSync(`${agent.workDir}/sandboxes/job/stdout`, 'utf8')).toMatch(
    new RegExp(`:memory:.*/${name}/`),
  );
  expect(existsSync(`${own}/${name}`)).toBe(false);
});

test('GPUs are counted among the resources', async () => {
  useNvml('gpu 0\ngpu 1\ngpu 2');
  const totalWith = async (args) =>
    (await (await startAgent({ args })).request('/metrics/snapshot')).json['slave/gpus_total'];
  expect(
    await Promise.all([totalWith([]), totalWith(['--resources=gpus:1', '--nvidia_gpu_devices=2'])]),
  ).toEqual([3, 1]);
});

test('a plain user needs no configuration', async (context) => {
  if (isRoot) need(context, 'other-users');
  const HOME = scratchDirectory();
  chmodSync(HOME, 0o755);
  if (isRoot) chownSync(HOME, 65534, 65534);
  const asUser = isRoot ? ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'] : [];
  const { child, output, ended } = startProcess([...asUser, ...CLI, 'agent', '--port=0'], {
    env: { PATH: process.env.PATH, HOME },
    cwd: HOME,
  });
  await eventually(() => output.stderr.includes('"ready"') || child.exitCode !== null);
  const client = new TestAgent();
  onTestFinished(() => client.dispose());
  client.socket = `${HOME}/.local/state/isometer/agent.sock`;
  await client.launch('job', 'exit 5');
  expect(await client.wait('job')).toEqual({ exit_status: 5 << 8 });
  expect(statSync(client.socket).uid).toBe(statSync(HOME).uid);
  child.kill();
  expect((await ended).code).toBe(0);
});
