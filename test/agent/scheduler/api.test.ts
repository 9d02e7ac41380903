// The scheduler API on the wire, against one agent.
import { existsSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { scalars, TestAgent } from '../../support/agent.js';
import { isAlive, needCgroups } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import {
  AGENT_ARGS,
  amountsIn,
  HOST,
  launch,
  PATH,
  reservedDisk,
  subscribeCall,
  TestFramework,
  volumeOf,
} from './framework.js';

const agent = new TestAgent({
  args: [...AGENT_ARGS, '--heartbeat_interval=100ms', '--max_streams=3', '--weights=heavy=4'],
});
const subscribe = (info = {}, more = {}) => TestFramework.subscribe(agent, info, more);
const get = async (path: string) => (await agent.request(path)).json;
const volumes = async () => (await agent.call('GET_VOLUMES')).json.get_volumes.volumes ?? [];
const totalResources = async () => (await agent.call('GET_AGENTS')).json.get_agents.agents[0].total_resources;
const dataOf = ({ data }) => JSON.parse(Buffer.from(data, 'base64').toString());
const hasVolume = (offers) => offers.some(({ resources }) => resources.some(({ disk }) => disk));

beforeAll(() => agent.start());
afterAll(() => agent.dispose());
beforeEach(() =>
  eventually(async () => {
    const { frameworks, slaves } = await get('/state');
    return frameworks.length === 0 && slaves[0].used_resources.cpus === 0;
  }),
);

test('destroying a shared volume rescinds the offer that holds it, and the whole machine is offered again', async () => {
  const info = { role: 'db', capabilities: ['SHARED_RESOURCES'] };
  const volume = volumeOf('db', 'data', { shared: true });
  const a = await subscribe({ ...info, name: 'a' });
  await a.offered();
  const b = await subscribe({ ...info, name: 'b' });
  const resources = [...scalars({ cpus: 1, mem: 64 }), volume];
  await a.accept(
    [
      { type: 'RESERVE', reserve: { resources: [reservedDisk('db', 10)] } },
      { type: 'CREATE', create: { volumes: [volume] } },
      launch(a.task('writer', 'echo kept > data/file; exec sleep 600', { resources })),
    ],
    1000,
  );
  await a.until('writer', 'TASK_RUNNING');
  const [{ path }] = await volumes();
  await eventually(() => existsSync(`${path}/file`) && readFileSync(`${path}/file`, 'utf8') === 'kept\n');
  expect(hasVolume(await b.offered({ cpus: 3, mem: 960 }))).toBe(true);

  await b.call('SUPPRESS');
  await a.call('KILL', { task_id: { value: 'writer' } });
  await a.until('writer', 'TASK_KILLED');
  await a.call('REVIVE');
  const [doomed] = await a.offered({ cpus: 1, mem: 64 });
  expect(hasVolume([doomed])).toBe(true);

  await b.call('REVIVE');
  await b.accept([{ type: 'DESTROY', id: { value: 'op' }, destroy: { volumes: [volume] } }]);
  expect(await a.next('RESCIND')).toEqual({ offer_id: doomed.id });
  expect((await b.next('UPDATE_OPERATION_STATUS')).status).toEqual({
    operation_id: { value: 'op' },
    state: 'OPERATION_FINISHED',
    agent_id: a.agentId,
    converted_resources: [reservedDisk('db', 10)],
  });
  expect(existsSync(path)).toBe(false);
  await eventually(() => amountsIn([...a.offers, ...b.offers]).cpus === HOST.cpus);
  expect(amountsIn([...a.offers, ...b.offers])).toEqual(HOST);
  expect(hasVolume([...a.offers, ...b.offers])).toBe(false);

  await a.call('ACCEPT', {
    offer_ids: [doomed.id],
    operations: [launch(a.task('late', 'true', { resources }))],
  });
  expect(await a.update('late')).toMatchObject({ state: 'TASK_LOST', reason: 'REASON_INVALID_OFFERS' });
  expect((await agent.call('UNRESERVE_RESOURCES', { resources: [reservedDisk('db', 10)] })).status).toBe(202);
});

describe('the stream', () => {
  test('is RecordIO in ASCII, a record to a chunk, with heartbeats', async () => {
    const framework = await subscribe({ role: 'é😀', capabilities: ['NOT_YET_INVENTED'] });
    const [offer] = await framework.offered();
    await eventually(() => framework.all.filter(({ type }) => type === 'HEARTBEAT').length >= 3);
    expect(framework.response.headers).toMatchObject({
      'content-type': 'application/json',
      'transfer-encoding': 'chunked',
      'mesos-stream-id': expect.stringMatching(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/),
    });
    expect(framework.all[0].subscribed).toMatchObject({
      heartbeat_interval_seconds: 0.1,
      master_info: { ip: 16777343, port: agent.port },
    });
    expect(framework.chunks[1]).toBe('20\n{"type":"HEARTBEAT"}');
    expect(framework.chunks).toHaveLength(framework.all.length);
    for (const chunk of framework.chunks) expect(chunk).toMatch(/^\d+\n[ -~]+$/);
    expect(offer).toMatchObject({
      framework_id: framework.id,
      url: { scheme: 'http', address: { ip: '127.0.0.1', port: agent.port } },
      allocation_info: { role: 'é😀' },
    });
    expect(offer.resources).toContainEqual({
      name: 'ports',
      type: 'RANGES',
      ranges: { range: [{ begin: 31000, end: 31009 }] },
      role: '*',
      allocation_info: { role: 'é😀' },
    });
  });

  test.for([
    [{ role: 'a b' }, 'is not a role'],
    [{ roles: ['db'] }, 'MULTI_ROLE'],
    [{ failover_timeout: -1 }, 'negative'],
  ])('of the refused subscription %j has one ERROR', async ([info, reason]) => {
    const framework = await TestFramework.open(agent, info);
    await eventually(() => framework.isClosed);
    expect(framework.all).toEqual([{ type: 'ERROR', error: { message: expect.stringContaining(reason) } }]);
  });

  test('is taken over by a second subscription, and ended for good by TEARDOWN', async () => {
    const first = await subscribe({ failover_timeout: 600 });
    await first.offered();
    await first.accept([launch(first.task('kept', 'exec sleep 600'))]);
    const { executor_pid } = (await first.until('kept', 'TASK_RUNNING')).container_status;
    const second = await subscribe({ id: first.id, failover_timeout: 600 });
    expect(await first.next('ERROR')).toEqual({ message: 'Framework failed over' });
    await eventually(() => first.isClosed);
    expect((await first.post('REVIVE')).status).toBe(400);

    second.close();
    await eventually(async () => (await second.post('REVIVE')).status === 403);
    const third = await subscribe({ id: first.id });
    await third.call('RECONCILE', {});
    const status = await third.update('kept');
    expect(status).toMatchObject({
      state: 'TASK_RUNNING',
      reason: 'REASON_RECONCILIATION',
      source: 'SOURCE_MASTER',
    });
    expect(status.uuid).toBeUndefined();

    await third.call('TEARDOWN');
    await eventually(() => third.isClosed && !isAlive(executor_pid));
    const fourth = await TestFramework.open(agent, { id: first.id });
    expect(await fourth.next('ERROR')).toEqual({ message: 'Framework has been removed' });
  });

  test('over --max-streams is 429, and displaces nobody', async () => {
    const [first] = [await subscribe(), await subscribe(), await subscribe()];
    expect((await agent.request(PATH, { body: subscribeCall({ id: first.id }) })).status).toBe(429);
    await first.call('REVIVE');
  });
});

test('faults get their status, and change nothing', async () => {
  const framework = await subscribe();
  const [offer] = await framework.offered();
  const headers = { 'mesos-stream-id': framework.streamId };
  const call = (type, payload = undefined) => ({
    headers,
    body: { type, framework_id: framework.id, [type.toLowerCase()]: payload },
  });
  const accept = (operation) => call('ACCEPT', { offer_ids: [offer.id], operations: [operation] });
  const id = { value: 'x' };
  const json = { 'Content-Type': 'application/json' };
  const cases = [
    [405, 'POST', {}],
    [403, '', { tcp: true, body: subscribeCall() }],
    [403, '', { tcp: true, ...call('TEARDOWN') }],
    [400, 'Content-Type', { body: '{}' }],
    [415, 'Content-Type', { body: '{}', headers: { 'Content-Type': 'application/x-protobuf' } }],
    [400, 'JSON', { body: '{"type": NaN}', headers: json }],
    [400, 'type is required', { body: {} }],
    [400, 'Did you mean "ACCEPT"', call('ACEPT')],
    ...['UNKNOWN', 'ACKNOWLEDGE_OPERATION_STATUS', 'RECONCILE_OPERATIONS', 'UPDATE_FRAMEWORK'].map((type) => [
      501,
      '',
      call(type, {}),
    ]),
    [406, 'Accept', { body: subscribeCall(), headers: { Accept: 'application/x-protobuf' } }],
    [400, 'Mesos-Stream-Id', { body: subscribeCall(), headers }],
    [400, 'user is required', { body: subscribeCall({ user: null }) }],
    [400, 'differ', { body: { ...subscribeCall(), framework_id: id } }],
    [400, 'differ', { body: { ...subscribeCall({ id }), framework_id: null } }],
    [400, 'framework_id is required', { headers, body: { type: 'REVIVE' } }],
    [400, 'cannot be found', { headers, body: { type: 'REVIVE', framework_id: id } }],
    [400, 'is missing', { ...call('TEARDOWN'), headers: {} }],
    [400, 'is not that of', { ...call('TEARDOWN'), headers: { 'Mesos-Stream-Id': 'other' } }],
    ...['ACCEPT', 'DECLINE', 'KILL', 'ACKNOWLEDGE', 'RECONCILE', 'SHUTDOWN', 'MESSAGE', 'REQUEST'].map(
      (type) => [400, `${type.toLowerCase()} is required`, call(type)],
    ),
    [400, '16 bytes', call('ACKNOWLEDGE', { agent_id: id, task_id: id, uuid: 'c2hvcnQ=' })],
    [400, "not one of the framework's roles", call('SUPPRESS', { roles: ['other'] })],
    [400, 'operations.0.launch is required', accept({ type: 'LAUNCH' })],
    [400, 'task_id is required', accept(launch(framework.task('x', 'true', { task_id: null })))],
    [501, 'must be RESERVE', accept({ type: 'GROW_VOLUME' })],
    [202, '', call('MESSAGE', { agent_id: id, executor_id: id, data: '' })],
    [202, '', call('REQUEST', { requests: [] })],
    [202, '', call('DECLINE', { offer_ids: [id], filters: null })],
  ];
  for (const [status, reason, options] of cases) {
    const reply = await agent.request(PATH, options);
    expect([reply.status, reply.text], JSON.stringify(options)).toEqual([
      status,
      expect.stringContaining(reason),
    ]);
  }
  expect((await get('/state')).frameworks).toMatchObject([{ offered_resources: HOST, tasks: [] }]);
  expect(framework.offers).toEqual([offer]);
});

test('an invalid task or operation is refused with the reason, and changes nothing', async () => {
  const framework = await subscribe({ role: 'db' });
  const before = await totalResources();
  await framework.offered();
  const wanting = (name: string, value) => ({
    resources: [...scalars({ mem: 64 }), ...scalars({ [name]: value })],
  });
  const cases = Object.entries({
    'is negative': wanting('cpus', -1),
    'is not a number': wanting('cpus', 'NaN'),
    'is too large': wanting('cpus', 1e300),
    'cpus:1 more than is left': wanting('cpus', 4),
    "The 'gpus' resource must be an unsigned integer": wanting('gpus', 0.1),
    'leaves the sandbox': { resources: [volumeOf('db', 'v', { path: 'a/../../b' })] },
    'command is required': { command: null },
    'executor is not supported': { executor: {} },
    'uris is not supported': { command: { value: 'true', uris: [{ value: 'x' }] } },
    'is below its request': { limits: { cpus: { value: 0.5 } } },
    'cannot be negative': { max_completion_time: { nanoseconds: -1 } },
    "is not this host's": { agent_id: { value: 'other' } },
  });
  const operations = Object.entries({
    'is negative': { type: 'RESERVE', reserve: { resources: [reservedDisk('db', -1)] } },
    'leaves the sandbox': { type: 'CREATE', create: { volumes: [volumeOf('db', 'v', { path: '/etc' })] } },
    'there is no volume': { type: 'DESTROY', destroy: { volumes: [volumeOf('db', 'v')] } },
  });
  await framework.accept([
    launch(framework.task('twin', 'exec sleep 600'), framework.task('twin', 'true')),
    launch(...cases.map(([reason, more]) => framework.task(reason, 'true', more))),
    ...operations.map(([value, operation]) => ({ ...operation, id: { value } })),
  ]);
  const refusal = (reason: string) => ({
    state: 'TASK_ERROR',
    reason: 'REASON_TASK_INVALID',
    message: expect.stringContaining(reason),
  });
  expect(await framework.update('twin')).toMatchObject(refusal('is a duplicate'));
  for (const [reason] of cases) expect(await framework.update(reason)).toMatchObject(refusal(reason));
  for (const [value] of operations) {
    expect((await framework.next('UPDATE_OPERATION_STATUS')).status).toMatchObject({
      operation_id: { value },
      state: 'OPERATION_ERROR',
      message: expect.stringContaining(value),
    });
  }
  await framework.until('twin', 'TASK_RUNNING');
  expect(amountsIn(await framework.offered({ cpus: 3 }))).toEqual({ cpus: 3, mem: 960, disk: 100 });
  expect(await totalResources()).toEqual(before);
});

test("a framework cannot act on another's offers or tasks", async () => {
  const owner = await subscribe();
  await owner.offered();
  await owner.accept([launch(owner.task('mine', 'exec sleep 600'))]);
  const starting = await owner.update('mine');
  const [offer] = await owner.offered({ cpus: 3 });
  const other = await subscribe();

  await other.call('DECLINE', { offer_ids: [offer.id] });
  await other.call('ACCEPT', { offer_ids: [offer.id], operations: [launch(owner.task('theirs', 'true'))] });
  expect(await other.update('theirs')).toMatchObject({ state: 'TASK_LOST', reason: 'REASON_INVALID_OFFERS' });
  await other.call('KILL', { task_id: { value: 'mine' } });
  expect((await other.update('mine')).state).toBe('TASK_LOST');
  await other.call('SHUTDOWN', { executor_id: { value: 'mine' }, agent_id: owner.agentId });
  await other.acknowledge(starting);
  expect((await owner.post('TEARDOWN', undefined, { 'Mesos-Stream-Id': other.streamId })).status).toBe(400);

  await eventually(async () => (await get('/state')).frameworks[0].tasks[0].state === 'TASK_RUNNING');
  expect(owner.unread.filter(({ type }) => type === 'UPDATE')).toEqual([]);
  await owner.accept([launch(owner.task('next', 'true'))]);
  await owner.until('next', 'TASK_FINISHED');
});

test('a task is labelled in the listings, and counted in the snapshot and the state', async () => {
  const before = await get('/metrics/snapshot');
  const framework = await subscribe({ name: 'ci', role: 'heavy', capabilities: ['TASK_KILLING_STATE'] });
  await framework.offered();
  await framework.call('SUPPRESS', { roles: ['heavy'] });
  const command = {
    shell: false,
    value: '/bin/sh',
    arguments: ['named', '-c', 'trap "" TERM; echo "$0 $A $MESOS_SANDBOX"; exec sleep 600'],
    environment: { variables: [{ name: 'A', value: 'b' }] },
  };
  const resources = scalars({ cpus: 2, mem: 64, disk: 25 });
  await framework.accept([launch(framework.task('job', '', { name: 'A job', command, resources }))]);
  const running = await framework.until('job', 'TASK_RUNNING');
  const { sandbox } = dataOf(running);
  expect(await eventually(() => readFileSync(`${sandbox}/stdout`, 'utf8'))).toBe(`named b ${sandbox}\n`);
  expect(Math.abs(running.timestamp - Date.now() / 1000)).toBeLessThan(60);

  const labels = {
    framework_id: framework.id.value,
    executor_id: 'job',
    executor_name: 'A job',
    source: 'job',
  };
  const statistics = { cpus_soft_limit: 2, mem_limit_bytes: 64 * 2 ** 20 };
  expect(await get('/monitor/statistics')).toMatchObject([{ ...labels, statistics }]);
  expect(await get(`/containers?framework_id=${framework.id.value}&executor_id=job`)).toMatchObject([
    { ...labels, status: running.container_status },
  ]);
  expect((await agent.call('GET_CONTAINERS')).json.get_containers.containers).toMatchObject([
    { framework_id: framework.id, executor_id: { value: 'job' }, container_status: running.container_status },
  ]);
  expect(await get('/state')).toMatchObject({
    slaves: [
      { resources: { ...HOST, ports: '[31000-31009]' }, used_resources: { cpus: 2, mem: 64, disk: 25 } },
    ],
    frameworks: [
      { name: 'ci', active: true, tasks: [{ id: 'job', state: 'TASK_RUNNING', resources: { cpus: 2 } }] },
    ],
  });
  expect(await get('/metrics/snapshot')).toMatchObject({
    'master/elected': 1,
    'master/cpus_percent': 0.5,
    'master/frameworks_active': 1,
    'master/tasks_running': 1,
    'slave/tasks_running': 1,
    'slave/cpus_used': 2,
    'slave/disk_percent': 0.25,
    'allocator/mesos/resources/mem/offered_or_allocated': 64,
    'allocator/mesos/roles/heavy/shares/dominant': 0.5 / 4,
  });

  await framework.call('KILL', {
    task_id: { value: 'job' },
    kill_policy: { grace_period: { nanoseconds: 5e7 } },
  });
  await framework.until('job', 'TASK_KILLING');
  expect(dataOf(await framework.until('job', 'TASK_KILLED')).termination.signal).toBe('SIGKILL');
  await framework.call('REVIVE');
  await framework.offered();
  await framework.accept([
    launch(framework.task('absent', '', { command: { shell: false, value: '/no/such' } })),
  ]);
  expect((await framework.until('absent', 'TASK_FAILED')).reason).toBe('REASON_CONTAINER_LAUNCH_FAILED');
  const after = await get('/metrics/snapshot');
  for (const key of ['slave/tasks_killed', 'master/tasks_failed', 'slave/container_launch_errors'])
    expect(after[key] - before[key], key).toBe(1);
});

test('a group is nested containers, which SHUTDOWN ends', async () => {
  const framework = await subscribe();
  await framework.offered();
  const executor_id = { value: 'pod' };
  const executor = {
    type: 'DEFAULT',
    executor_id,
    framework_id: framework.id,
    resources: scalars({ cpus: 0.1, mem: 32, disk: 1 }),
  };
  const group = (executor, ...ids) => ({
    type: 'LAUNCH_GROUP',
    launch_group: { executor, task_group: { tasks: ids.map((id) => framework.task(id, 'exec sleep 600')) } },
  });
  await framework.accept([group({ ...executor, type: 'CUSTOM' }, 'custom'), group(executor, 'one', 'two')]);
  expect(await framework.update('custom')).toMatchObject({
    state: 'TASK_ERROR',
    reason: 'REASON_TASK_GROUP_INVALID',
  });
  const [one, two] = [
    await framework.until('one', 'TASK_RUNNING'),
    await framework.until('two', 'TASK_RUNNING'),
  ];
  const [listed] = await get('/containers');
  expect(listed.executor_id).toBe('pod');
  for (const status of [one, two])
    expect(status).toMatchObject({
      executor_id,
      container_status: { container_id: { parent: { value: listed.container_id } } },
    });
  await framework.call('SHUTDOWN', { executor_id, agent_id: framework.agentId });
  for (const id of ['one', 'two']) await framework.until(id, 'TASK_KILLED');
  expect(await framework.next('FAILURE')).toMatchObject({ executor_id, agent_id: framework.agentId });
});

test('a task that passes its memory says so', async (context) => {
  needCgroups(context, 'cpu', 'memory');
  const framework = await subscribe();
  await framework.offered();
  await framework.accept([
    launch(
      framework.task('hog', 'exec tail /dev/zero', {
        limits: { mem: { value: 64 }, cpus: { value: 'Infinity' } },
      }),
    ),
  ]);
  expect(await framework.until('hog', 'TASK_FAILED')).toMatchObject({
    reason: 'REASON_CONTAINER_LIMITATION_MEMORY',
    source: 'SOURCE_AGENT',
    limitation: { resources: scalars({ mem: 64 }) },
  });
});

test("an operator's volumes are made and destroyed all or none, and offered in the framework's form", async () => {
  const before = await totalResources();
  const change = async (type: string, list, options = {}) =>
    (await agent.call(type, { volumes: list }, options)).status;
  const [one, two] = [volumeOf('db', 'one'), volumeOf('db', 'two')];
  expect(await change('CREATE_VOLUMES', [one], { tcp: true })).toBe(403);
  expect(await change('CREATE_VOLUMES', [one, one])).toBe(400);
  expect(await change('CREATE_VOLUMES', [reservedDisk('db', 1)])).toBe(400);
  expect(await change('CREATE_VOLUMES', [one, volumeOf('db', 'huge', { size: 91 })])).toBe(409);
  expect(await volumes()).toEqual([]);
  expect(await change('CREATE_VOLUMES', [one])).toBe(202);
  expect(await change('CREATE_VOLUMES', [one])).toBe(409);
  expect(await change('DESTROY_VOLUMES', [one, two])).toBe(409);

  const framework = await subscribe({
    roles: ['db'],
    capabilities: ['MULTI_ROLE', 'RESERVATION_REFINEMENT'],
  });
  const [offer] = await framework.offered();
  const { role: _, reservation: __, ...rest } = one;
  const reservations = [{ type: 'DYNAMIC', role: 'db' }];
  expect(offer.resources).toContainEqual({ ...rest, reservations, allocation_info: { role: 'db' } });
  expect(await change('DESTROY_VOLUMES', [one])).toBe(202);
  expect(await framework.next('RESCIND')).toEqual({ offer_id: offer.id });
  expect(await totalResources()).toEqual(expect.arrayContaining(before));
});
