import { existsSync, readFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { AgentClient } from '../../lib/agent/client.js';
import { containerId, scalars, startAgent, TestAgent } from '../support/agent.js';
import { actor, isAlive, MiB, needCgroups, SLEEP } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { projectRoot } from '../support/programs.js';

const agent = new TestAgent({
  args: ['--resources=cpus:4;mem:1024;disk:100;gpus:0'],
  env: { AGENT_ONLY: 'x' },
});
beforeAll(() => agent.start());
afterAll(() => agent.dispose());
afterEach(async () => {
  for (const { container_id: id } of await get('/containers'))
    await agent.kill(id).then(() => agent.wait(id));
});

const get = async (path) => (await agent.request(path, { tcp: true })).json;
const statusOf = async (type, id) => (await agent.call(type, { container_id: containerId(id) })).status;
const output = (path, name = 'stdout') => readFileSync(`${agent.workDir}/sandboxes/${path}/${name}`, 'utf8');
const launchCall = (id, more = {}) =>
  agent.call('LAUNCH_CONTAINER', {
    container_id: containerId(id),
    command: { value: 'exec sleep 600' },
    ...more,
  });
const OWN_CGROUPS = { container: { type: 'MESOS', linux_info: { share_cgroups: false } } };
/** `stay` would end at once, as a container has no input. */
const holding = (script) => `mkfifo pipe; exec ${actor(script).join(' ')} say stay <>pipe`;

describe('containers', () => {
  test('one runs in its sandbox with only its own environment, and its raw status can be read until it is removed', async () => {
    const environment = { variables: [{ name: 'A', value: 'hunter2' }] };
    await launchCall('job', { command: { value: 'echo "$A-$AGENT_ONLY"; pwd >&2; exit 42', environment } });
    for (const _ of [1, 2]) {
      const { json } = await agent.call('WAIT_CONTAINER', { container_id: { value: 'job' } });
      expect(json).toEqual({ type: 'WAIT_CONTAINER', wait_container: { exit_status: 10752 } });
    }
    expect(output('job')).toBe('hunter2-\n');
    expect(output('job', 'stderr')).toMatch(/\/sandboxes\/job\n$/);
    expect(agent.output).not.toContain('hunter2');
    expect(await statusOf('KILL_CONTAINER', 'job')).toBe(404);
    for (const _ of [1, 2]) expect(await statusOf('REMOVE_CONTAINER', 'job')).toBe(200);
    expect(await statusOf('WAIT_CONTAINER', 'job')).toBe(404);
    expect(existsSync(`${agent.workDir}/sandboxes/job`)).toBe(false);
  });

  test('a new launch of an id replaces its termination', async () => {
    for (let code = 0; code < 10; code++) {
      await agent.launch('again', `exit ${code}`);
      expect(await agent.wait('again')).toEqual({ exit_status: code << 8 });
    }
  });

  test('arguments are the whole argv, and null is absent', async () => {
    const command = { shell: false, value: 'cat', arguments: ['renamed', '/proc/self/cmdline'], user: null };
    await launchCall('argv', { command, resources: null, container: null, unknown_key: 1 });
    await agent.wait('argv');
    expect(output('argv')).toBe('renamed\0/proc/self/cmdline\0');
  });

  test('command.user is who it runs as', async (context) => {
    need(context, 'root');
    await launchCall('user', { command: { value: 'id -u; touch mine', user: 'nobody' } });
    expect(await agent.wait('user')).toEqual({ exit_status: 0 });
    expect(output('user')).toBe('65534\n');
  });

  test('KILL sends SIGKILL unless told otherwise, every waiter hears, and REMOVE refuses one that runs', async () => {
    for (const [signal, status] of [
      [undefined, 9],
      [15, 15],
    ]) {
      await agent.launch('victim', SLEEP);
      const waits = [agent.wait('victim'), agent.wait('victim')];
      expect(await statusOf('REMOVE_CONTAINER', 'victim')).toBe(500);
      expect(await agent.kill('victim', signal)).toMatchObject({ status: 200, text: '' });
      expect(await Promise.all(waits)).toEqual([{ exit_status: status }, { exit_status: status }]);
    }
  });

  test('one launch sent four times gives 200, then 202 three times, and one container', async () => {
    await agent.launch('root', SLEEP);
    const statuses = [];
    for (const _ of [1, 2, 3, 4]) statuses.push((await launchCall('root.child')).status);
    expect(statuses).toEqual([200, 202, 202, 202]);
    const atOnce = await Promise.all([1, 2, 3, 4].map(() => launchCall('root.other')));
    expect(atOnce.map(({ status }) => status).sort()).toEqual([200, 202, 202, 202]);
    const { containers } = (await agent.call('GET_CONTAINERS', { show_nested: true })).json.get_containers;
    expect(containers.map(({ container_id }) => container_id)).toEqual(
      ['root.child', 'root.other'].map(containerId),
    );
  });

  test("a child's termination lasts until it is removed or its root ends", async () => {
    await agent.launch('family', SLEEP);
    await agent.launch('family.short', 'echo hello; exit 1', { resources: scalars({ cpus: 0.1, mem: 32 }) });
    await agent.launch('family.long', SLEEP);
    for (const _ of [1, 2]) expect(await agent.wait('family.short')).toEqual({ exit_status: 256 });
    expect(output('family/containers/short')).toBe('hello\n');
    for (const _ of [1, 2]) expect(await statusOf('REMOVE_CONTAINER', 'family.short')).toBe(200);
    expect(await statusOf('WAIT_CONTAINER', 'family.short')).toBe(404);
    await agent.kill('family');
    await agent.wait('family');
    expect(await statusOf('WAIT_CONTAINER', 'family.long')).toBe(404);
    expect(await statusOf('REMOVE_CONTAINER', 'family.long')).toBe(500);
  });

  test('running out of memory is reported as a limitation', async (context) => {
    needCgroups(context, 'memory');
    await agent.launch('greedy', SLEEP);
    await agent.launch('greedy.child', actor('hold 200'), {
      ...OWN_CGROUPS,
      resources: scalars({ mem: 32 }),
      limits: { mem: { value: 48 } },
    });
    expect(await agent.wait('greedy.child')).toEqual({
      exit_status: 9,
      state: 'TASK_FAILED',
      reason: 'REASON_CONTAINER_LIMITATION_MEMORY',
      message: expect.stringMatching(/^Memory limit exceeded/),
      limitation: { resources: [{ name: 'mem', type: 'SCALAR', scalar: { value: expect.closeTo(48, -1) } }] },
    });
  });

  test('a launch that fails is 400, is counted, and leaves nothing', async () => {
    const errors = async () => (await get('/metrics/snapshot'))['slave/container_launch_errors'];
    const before = await errors();
    const reply = await launchCall('broken', { command: { shell: false, value: '/no/such/program' } });
    expect(reply).toMatchObject({ status: 400, text: expect.stringContaining('command not found') });
    expect(await statusOf('WAIT_CONTAINER', 'broken')).toBe(404);
    expect(existsSync(`${agent.workDir}/sandboxes/broken`)).toBe(false);
    expect(await errors()).toBe(before + 1);
  });
});

describe('reading', () => {
  test('an idle agent', async () => {
    expect(await agent.request('/health')).toMatchObject({ status: 200, text: '' });
    expect((await agent.request('/health', { method: 'HEAD' })).status).toBe(200);
    expect(await get('/version')).toEqual({
      version: JSON.parse(readFileSync(`${projectRoot}/package.json`)).version,
    });
    expect(await get('/monitor/statistics')).toEqual([]);
    for (const path of ['/slave(1)/state', '/slave%281%29/state'])
      expect(await get(path)).toEqual({ attributes: {}, frameworks: [] });
    expect((await agent.call('GET_CONTAINERS')).json).toEqual({ type: 'GET_CONTAINERS', get_containers: {} });
  });

  test('statistics are those of a workload of known size, in seconds and bytes', async () => {
    await agent.launch('known', holding('hold 40 burn 200'));
    await eventually(() => output('known'));
    await eventually(async () => (await get('/monitor/statistics'))[0].statistics.mem_rss_bytes >= 39 * MiB);
    const [{ statistics, ...labels }] = await get('/monitor/statistics');
    expect(labels).toEqual({
      framework_id: 'standalone',
      executor_id: 'known',
      executor_name: 'known',
      source: 'known',
    });
    expect(Math.abs(statistics.timestamp - Date.now() / 1000)).toBeLessThan(30);
    expect(statistics.cpus_user_time_secs + statistics.cpus_system_time_secs).toBeGreaterThan(0.19);
    expect(statistics.cpus_user_time_secs).toBeLessThan(2);
    expect(statistics.mem_rss_bytes).toBeLessThan(46 * MiB);
    expect(statistics).toMatchObject({ processes: 1, threads: 1 });
    for (const key of ['cpus_limit', 'mem_limit_bytes', 'perf']) expect(statistics).not.toHaveProperty(key);
    expect(Object.values(statistics).every(Number.isFinite)).toBe(true);
  });

  test('requests and limits show in statistics and in the snapshot', async (context) => {
    needCgroups(context, 'cpu', 'memory');
    await agent.launch('a', SLEEP, {
      resources: scalars({ cpus: 0.1, mem: 64 }),
      limits: { cpus: { value: 0.5 }, mem: { value: 'Infinity' } },
    });
    await agent.launch('b', SLEEP, {
      resources: scalars({ cpus: 0.2, mem: 192 }),
      limits: { cpus: { value: 'Infinity' } },
    });
    await agent.launch('c', SLEEP, { limits: { cpus: { value: 0.25 }, mem: { value: 40 } } });
    expect((await get('/monitor/statistics')).map(({ statistics }) => statistics)).toMatchObject([
      { cpus_soft_limit: 0.1, cpus_limit: 0.5, mem_soft_limit_bytes: 64 * MiB, mem_limit_bytes: totalmem() },
      { cpus_soft_limit: 0.2, cpus_limit: cpus().length, mem_limit_bytes: 192 * MiB },
      { cpus_limit: 0.25, mem_limit_bytes: 40 * MiB },
    ]);
    expect(await get('/metrics/snapshot')).toMatchObject({
      'slave/cpus_used': 0.3,
      'slave/mem_used': 256,
      'slave/mem_percent': 0.25,
      'slave/executors_running': 3,
    });
  });

  test('the snapshot is flat and finite', async () => {
    const snapshot = await get('/metrics/snapshot?timeout=100ms');
    expect(Object.values(snapshot).every(Number.isFinite)).toBe(true);
    expect(snapshot).toMatchObject({
      'system/cpus_total': cpus().length,
      'system/mem_total_bytes': totalmem(),
      'system/mem_free_bytes': expect.any(Number),
      'slave/cpus_total': 4,
      'slave/disk_total': 100,
      'slave/gpus_percent': 0,
      'slave/mem_revocable_total': 0,
      'containerizer/mesos/container_destroy_errors': 0,
    });
  });

  test('listings, and their filters', async () => {
    for (const id of ['one', 'two', 'two.inner']) await agent.launch(id, 'echo $$; exec sleep 600');
    const pid = Number(await eventually(() => output('one')));
    const ids = async (query) => (await get(`/containers${query}`)).map(({ container_id }) => container_id);
    const status = { container_id: { value: 'one' }, executor_pid: pid };
    expect(await get('/containers?container_id=one')).toMatchObject([
      { source: 'one', status, statistics: {} },
    ]);
    expect(await ids('')).toEqual(['one', 'two']);
    expect(await ids('?framework_id=standalone&executor_id=two')).toEqual(['two']);
    expect(await ids('?framework_id=other')).toEqual([]);

    const listed = async (flags) =>
      (await agent.call('GET_CONTAINERS', flags, { tcp: true })).json.get_containers.containers;
    expect(await listed({})).toBeUndefined();
    expect(await listed({ show_nested: true, show_standalone: true })).toHaveLength(3);
    const [first] = await listed({ show_standalone: true });
    expect(first).toEqual({
      container_id: { value: 'one' },
      container_status: status,
      resource_statistics: expect.any(Object),
    });
    expect(isAlive(pid)).toBe(true);
  });

  test("perf windows, with Mesos's flags", async (context) => {
    needCgroups(context, 'perf_event');
    need(context, 'perf-cgroup');
    const counting = await startAgent({
      args: [
        '--perf_events=task-clock,page-faults',
        '--perf_interval=200ms',
        '--perf_duration=100ms',
        '--cgroups_enable_cfs',
      ],
    });
    await counting.launch('spin', actor('burn 60000'), { resources: scalars({ cpus: 1 }) });
    const statistics = await eventually(async () => {
      const [{ statistics }] = (await counting.request('/monitor/statistics')).json;
      return statistics.perf.task_clock > 1 && statistics;
    });
    const { timestamp, duration, task_clock, page_faults } = statistics.perf;
    expect(statistics.cpus_limit).toBe(1);
    expect(statistics.timestamp - timestamp).toBeGreaterThan(0.09);
    expect(task_clock).toBeLessThan(duration * 1100);
    expect(Number.isInteger(page_faults)).toBe(true);
  });
});

describe('faults', () => {
  const json = { 'Content-Type': 'application/json' };
  const post = (body, headers = json) => ['/api/v1', { body, headers }];
  const launch = (more) =>
    post({
      type: 'LAUNCH_CONTAINER',
      launch_container: { container_id: { value: 'x' }, command: { value: 'true' }, ...more },
    });
  const [cpu] = scalars({ cpus: 1 });

  test.for([
    [405, 'takes POST', ['/api/v1']],
    [405, 'takes GET, HEAD', ['/health', { method: 'DELETE' }]],
    [404, 'Did you mean "/containers"?', ['/container']],
    [400, 'malformed % escape', ['/%zz']],
    [400, 'Invalid timeout', ['/metrics/snapshot?timeout=soon']],
    [400, 'Filter by', ['/containers?executor_id=a']],
    [400, 'Filter by', ['/containers?container_id=a&framework_id=b']],
    [400, 'Content-Type is missing', post('{}', {})],
    [415, 'application/json', post('{}', { 'Content-Type': 'application/x-protobuf' })],
    [406, 'Accept', post({ type: 'GET_CONTAINERS' }, { Accept: 'application/json;q=0, */*' })],
    [400, 'not valid JSON', post('')],
    [400, 'not valid JSON', post('{"value": hunter2}')],
    [400, 'not UTF-8', post(Buffer.from([0x22, 0xff, 0x22]))],
    [400, 'nested too deep', post('['.repeat(500_000))],
    [413, 'too large', post(' '.repeat(8 * MiB))],
    [413, 'too large', post(' '.repeat(8 * MiB), { ...json, 'Transfer-Encoding': 'chunked' })],
    [400, 'must be of type object', post('[]')],
    [400, 'type is required', post({ type: null })],
    [400, 'Did you mean "KILL_CONTAINER"?', post({ type: 'KILL_CONTAINR' })],
    [400, 'Unknown call', post({ type: 'constructor' })],
    [501, 'not implemented', post({ type: 'UNKNOWN' })],
    [501, 'not implemented', post({ type: 'PRUNE_IMAGES' })],
    [400, 'wait_container is required', post({ type: 'WAIT_CONTAINER' })],
    [
      400,
      'is not a signal',
      post({ type: 'KILL_CONTAINER', kill_container: { container_id: { value: 'x' }, signal: 99 } }),
    ],
    [400, 'launch_container.command.value is required', launch({ command: {} })],
    [
      400,
      'variables.0.name',
      launch({ command: { value: 'true', environment: { variables: [{ name: 'A=hunter2', value: '' }] } } }),
    ],
    [400, 'uris is not supported', launch({ command: { value: 'true', uris: [{ value: 'a.tgz' }] } })],
    ...['', '..', 'a.b', 'a/b', 'a b', 'x'.repeat(243)].map((value) => [
      400,
      'is not a container id',
      launch({ container_id: { value } }),
    ]),
    [400, 'its parent "gone" does not exist', launch({ container_id: containerId('gone.child') })],
    [400, 'type must be MESOS', launch({ container: { type: 'DOCKER' } })],
    [400, 'volumes is not supported', launch({ container: { type: 'MESOS', volumes: [{}] } })],
    [
      400,
      'no parent to share',
      launch({ container: { type: 'MESOS', linux_info: { share_cgroups: true } } }),
    ],
    [400, 'unsigned integer', launch({ resources: scalars({ gpus: 0.5 }) })],
    [400, '"cpus"', launch({ resources: scalars({ cpus: -1 }) })],
    [400, 'reserved resources', launch({ resources: [{ ...cpu, role: 'db' }] })],
    [400, 'below its request', launch({ resources: [cpu], limits: { cpus: { value: 0.5 } } })],
    [400, 'Did you mean "cpus"?', launch({ limits: { cpu: { value: 1 } } })],
    [
      400,
      'Set share_cgroups to false',
      launch({ container_id: containerId('a.b'), limits: { cpus: { value: 1 } } }),
    ],
    [400, 'nested too deep', launch({ container_id: containerId('a.b.c'), resources: [cpu] })],
    [400, 'nested too deep', launch({ container_id: containerId('a.b.c'), ...OWN_CGROUPS })],
  ])('%i: %s', async ([status, cause, [path, options]]) => {
    const reply = await agent.request(path, options);
    expect(reply).toMatchObject({
      status,
      text: expect.stringContaining(cause),
      headers: { 'content-type': 'text/plain; charset=utf-8' },
    });
    expect(reply.text).not.toContain('hunter2');
    if (status === 405) expect(`takes ${reply.headers.allow}`).toBe(cause);
  });

  test('a chunked body with a charset, and brackets in a string, are fine', async () => {
    const headers = {
      'Content-Type': 'application/json; charset=utf-8',
      'Transfer-Encoding': 'chunked',
      Accept: 'text/html, */*;q=0.1',
    };
    const body = { type: 'GET_CONTAINERS', note: `"${'['.repeat(100)}` };
    expect((await agent.request('/api/v1', { body, headers })).status).toBe(200);
  });
});

test("the client finds the socket by the agent's rules, and passes refusals on", async () => {
  const client = await AgentClient.find({}, { ISOMETER_WORK_DIR: agent.workDir });
  await client.call('LAUNCH_CONTAINER', { container_id: { value: 'client' }, command: { value: 'exit 1' } });
  expect(await client.call('WAIT_CONTAINER', { container_id: { value: 'client' } })).toEqual({
    exit_status: 256,
  });
  await expect(client.call('KILL_CONTAINER')).rejects.toThrow('400: kill_container is required');
  const lost = await AgentClient.find({ socket: `${agent.workDir}/none.sock` }, {});
  await expect(lost.request('/health')).rejects.toMatchObject({ code: 'AGENT_UNREACHABLE' });
});
