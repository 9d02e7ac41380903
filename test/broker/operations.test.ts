import { describe, expect, test } from 'vitest';
import { Resources } from '../../lib/resources/resources.js';
import { INTERVAL, launch, NO_FILTER, SHARING, Simulation, sorted, task, volume } from './simulation.js';

const HOST = 'cpus:4;disk(db):256;disk:512;gpus:1;mem:1024';
const CAPABLE = { role: 'db', capabilities: ['SHARED_RESOURCES', 'GPU_RESOURCES'] };
const EXECUTOR = { id: 'e', resources: 'cpus:0.1;mem:32;disk:1' };
const reserved = (text, role = 'db', details = {}) => Resources.from(text).reservedFor(role, details);
const create = (volumes) => ({ type: 'create', volumes });
const destroy = (volumes) => ({ type: 'destroy', volumes });
const group = (tasks, executor = EXECUTOR) => ({ type: 'launchGroup', executor, tasks });
const shared = volume('v', { shared: true });

function setUp(info = CAPABLE, settings = {}) {
  const host = new Simulation(HOST, settings);
  return { host, client: host.subscribe(info) };
}

/** Runs `action`, and checks that nothing was stored, started or used. */
function expectNoChange(host, action) {
  const snapshot = () => [
    [...host.stored],
    host.done.filter(({ type }) => type !== 'warn'),
    `${host.state().used}`,
  ];
  const before = snapshot();
  action();
  expect(snapshot()).toEqual(before);
  const { free, offered, used, total } = host.state();
  expect(sorted(free.plus(offered).plus(used))).toBe(sorted(total));
}

describe('offers that cannot be accepted', () => {
  test.each([
    ['none', () => []],
    ['a repeated one', (id) => [id, id]],
    ['an unknown one', (id) => [id, 'unknown']],
  ])('%s: the tasks are lost, and nothing is applied', (_, choose) => {
    const { host, client } = setUp();
    const [{ id }] = client.offers();
    const operations = [{ ...create(shared), id: 'op' }, launch(task('t', 'cpus:1'))];
    expectNoChange(host, () => client.call('accept', choose(id), operations));
    expect(client.updates()).toMatchObject([
      { taskId: 't', state: 'TASK_LOST', reason: 'REASON_INVALID_OFFERS' },
    ]);
    expect(client.take('operation')).toMatchObject([{ result: { id: 'op', state: 'OPERATION_ERROR' } }]);
    host.advance(INTERVAL);
    expect(client.offered()).toEqual(choose(id).length > 0 ? [HOST] : []);
  });

  test("another framework's offer and task stay its own", () => {
    const { host, client } = setUp();
    client.accept([launch(task('t', 'cpus:1'))]);
    const [{ id }] = client.offers();
    const [{ uuid }] = client.updates();
    const other = host.subscribe({ role: 'db', capabilities: ['PARTITION_AWARE'] });
    expectNoChange(host, () => {
      other.call('accept', [id], [launch(task('x', 'cpus:1'))]);
      other.call('decline', [id]);
      other.call('kill', 't');
      other.call('shutdown', 't');
      other.call('acknowledge', 't', uuid);
    });
    expect(other.updates().map(({ state }) => state)).toEqual(['TASK_DROPPED', 'TASK_UNKNOWN']);
    expect(host.state().offers).toMatchObject([{ id, frameworkId: client.id }]);
  });

  test('offers of one role are pooled, those of two are not, and each is used once', () => {
    const host = new Simulation('cpus(a):2;cpus(b):1');
    const client = host.subscribe({ roles: ['a', 'b'], capabilities: ['MULTI_ROLE'] });
    expect(client.accept([launch(task('t', 'cpus(a):1'))])[0].message).toContain('more than one role');
    client.call('suppress', ['b']);
    host.advance(INTERVAL);
    client.accept([launch(task('t', 'cpus(a):1'))]);
    host.exit('t');
    const ids = client.offers().map(({ id }) => id);
    expect(ids).toHaveLength(2);
    const use = (id) => client.call('accept', ids, [launch(task(id, 'cpus(a):2'))])[0].state;
    expect([use('u'), use('w')]).toEqual(['OPERATION_FINISHED', 'OPERATION_ERROR']);
  });

  test('a call that is malformed is refused whole, and its offer stays', () => {
    const { host, client } = setUp();
    const ids = client.offers().map(({ id }) => id);
    expect(() => client.call('accept', ids, [create(shared), { type: 'LAUNCH' }])).toThrow(
      'not a type of operation',
    );
    expect(() => client.call('accept', ids, [{ type: 'launch' }])).toThrow('list of tasks');
    expect(() => client.call('accept', ids, [], { refuseFor: 'soon' })).toThrow('not a duration');
    expect(sorted(host.state().offered)).toBe(HOST);
  });
});

test('operations apply in order, and an invalid one is skipped', () => {
  const { host, client } = setUp();
  const disk = reserved('disk:100');
  const made = disk.asVolume({ id: 'v', containerPath: 'data' });
  const results = client.accept([
    create(made),
    { type: 'reserve', resources: disk, id: 'r' },
    create(made),
    launch(task('t', made.plus('cpus:1')), task('again', made.plus('cpus:1')), task('u', 'cpus:1')),
  ]);
  expect(results.map(({ state }) => state.slice(10))).toEqual(['ERROR', 'FINISHED', 'FINISHED', 'ERROR']);
  expect(client.take('operation').map(({ result }) => `${result.id} ${result.converted}`)).toEqual([
    `r ${disk}`,
  ]);
  expect(host.effects('warn')).toHaveLength(1);
  expect(host.state().tasks.map(({ id }) => id)).toEqual(['t', 'u']);
  expect(client.offered()).toEqual(['cpus:2;disk(db):256;disk:412;gpus:1;mem:1024']);
});

test('reservations and volumes are undone in the reverse order', () => {
  const { host, client } = setUp();
  const disk = reserved('disk:100');
  const made = disk.asVolume({ id: 'v', containerPath: 'data' });
  client.accept([{ type: 'reserve', resources: disk }, create(made)]);
  client.accept([destroy(made)]);
  expect(host.state().total.contains(disk)).toBe(true);
  client.accept([{ type: 'unreserve', resources: disk }]);
  expect(client.offered()).toEqual([HOST]);
});

const own = { principal: 'p' };
const at = (containerPath) => [{ ...[...volume('w')][0], volume: { id: 'w', containerPath, ...own } }];

test.each([
  [{ type: 'reserve', resources: 'cpus(db):1' }, 'not dynamically reserved'],
  [{ type: 'reserve', resources: reserved('cpus:1', 'web', own) }, "not for the offer's role"],
  [{ type: 'reserve', resources: reserved('cpus:1', 'db', { principal: 'q' }) }, 'principal'],
  [{ type: 'reserve', resources: reserved('cpus:5', 'db', own) }, 'needs cpus:1 more'],
  [{ type: 'reserve', resources: '' }, 'nothing to reserve'],
  [{ type: 'unreserve', resources: 'disk(db):1' }, 'not dynamically reserved'],
  [{ type: 'unreserve', resources: reserved('cpus:1') }, 'more than is left'],
  [{ type: 'unreserve', resources: volume('old') }, 'Destroy it first'],
  [create('disk(db):1'), 'not a persistent volume'],
  [create(volume('old', own)), 'exists already'],
  [create(volume('w', own).plus(volume('w', own, 'disk(db):1'))), 'exists already'],
  [create(volume('w', own).plus(volume('w', own))), 'exists already'],
  [create(volume('w', { ...own, readOnly: true })), 'read-only'],
  [create(volume('w')), 'principal'],
  [create(volume('w', { ...own, shared: true })), 'SHARED_RESOURCES'],
  [create(volume('w', own, 'disk(db):193')), 'more than is left'],
  [create(at('../data')), 'leaves the sandbox'],
  [destroy(volume('unknown')), 'there is no volume'],
  [destroy(volume('old', {}, 'disk(db):32')), 'Give it as it was offered'],
])('invalid operation %# is refused with its reason, and changes nothing', (operation, reason) => {
  const host = new Simulation(HOST);
  host.machine.createVolumes([{ role: 'db', id: 'old', size: 64 }]);
  const client = host.subscribe({ role: 'db', ...own });
  expectNoChange(host, () => client.accept([{ ...operation, id: 'op' }]));
  expect(client.take('operation')).toMatchObject([
    { result: { state: 'OPERATION_ERROR', message: expect.stringContaining(reason) } },
  ]);
});

test.each([
  ['negative', { resources: { cpus: -1 } }],
  ['not a number', { resources: { mem: Number.NaN } }],
  ['too large', { resources: { mem: 1e300 } }],
  ['needs mem:1 more', { resources: 'mem:1025' }],
  ["The 'gpus' resource must be an unsigned integer", { resources: 'cpus:1;gpus:0.1' }],
  ['leaves the sandbox', { resources: at('a/../..') }],
  ['more than is left', { resources: volume('unknown') }],
  ['named twice', { resources: shared.plus(shared) }],
  ['overlaps', { resources: shared.plus(volume('w', { containerPath: 'v/w' })) }],
  ['cannot be made read-only', { resources: volume('v', { shared: true, readOnly: true }) }],
  ['needs resources', { resources: 'cpus:0' }],
  ['another role', { resources: [{ name: 'cpus', scalar: 1, allocationRole: 'web' }] }],
  ['duplicate', { id: 'running' }],
  ['not a valid task id', { id: 'a/b' }],
  ['not a valid task id', { id: 'x'.repeat(256) }],
  ["not this host's", { agentId: 'elsewhere' }],
  ['needs a command', { command: undefined }],
  ['cannot be negative', { killGrace: -1 }],
  ['cannot be negative', { maxCompletionTime: -1 }],
  ['below its request', { limits: { cpus: 0.5 } }],
  ['needs a request', { limits: { mem: 64 } }],
  ['not one of the limits', { limits: { disk: 1 } }],
  ['env must map', { env: { 'TOKEN=secret': 'secret' } }],
  ['Did you mean "command"', { comand: 'secret' }],
])('a task is refused and uses nothing: %s (FractionalResources)', (reason, fields) => {
  const { host, client } = setUp(CAPABLE, { enforcesReadOnly: false });
  client.accept([create(shared), launch(task('running', 'cpus:1'))]);
  client.drain();
  expectNoChange(host, () => client.accept([launch(task('t', 'cpus:1', fields))]));
  const [status, ...more] = client.updates();
  expect(status).toMatchObject({ state: 'TASK_ERROR', reason: 'REASON_TASK_INVALID', terminal: true });
  expect([status.uuid, more]).toEqual([undefined, []]);
  expect(status.message).toContain(reason);
  expect(status.message).not.toContain('secret');
});

describe('groups', () => {
  const member = (id, more = {}) => task(id, 'cpus:1;mem:64', more);

  test.each([
    ['negative', group([member('a'), task('b', 'cpus:-1')])],
    ['duplicate', group([member('a'), member('a')])],
    ['agree on shareCgroups', group([member('a'), member('b', { shareCgroups: false })])],
    ['needs shareCgroups: false', group([member('a'), member('b', { limits: { cpus: 2 } })])],
    ['needs cpus:0.1 more', group([member('a'), task('b', 'cpus:3')])],
    ['at least 0.01 cpus', group([member('a'), member('b')], { id: 'e', resources: 'cpus:1;mem:32' })],
    ['at least 0.01 cpus', group([member('a'), member('b')], { id: 'e', resources: 'cpus:1;mem:31;disk:1' })],
    ['not one of the fields', group([member('a'), member('b')], { ...EXECUTOR, command: 'true' })],
    ['needs ports:[1-1] more', group([task('a', 'ports:[1-1]'), task('b', 'ports:[1-1]')])],
    ['at least one task', group([])],
  ])('are refused whole: %s', (reason, operation) => {
    const host = new Simulation(`${HOST};ports:[1-2]`);
    const client = host.subscribe(CAPABLE);
    expectNoChange(host, () => expect(client.accept([operation])[0].message).toContain(reason));
    const refusal = { state: 'TASK_ERROR', reason: 'REASON_TASK_GROUP_INVALID' };
    expect(client.updates()).toMatchObject(operation.tasks.map(() => refusal));
  });

  test('a task that finishes frees its resources, and one that fails ends its group alone', () => {
    const { host, client } = setUp();
    client.accept([group([member('a'), member('b'), member('c')]), group([task('d', 'cpus:0.5')])]);
    expect(host.effects('launch').map(({ executor }) => [executor.isNew, executor.requests.cpus])).toEqual([
      [true, 3.1],
      [false, 3.6],
    ]);
    client.offers();
    host.exit('a');
    expect(client.offered()).toEqual(['cpus:1;mem:64']);
    expect(host.effects('shrink')).toMatchObject([{ requests: { cpus: 2.6 } }]);
    host.exit('b', 1);
    host.advance(3000);
    expect(host.state().tasks.map(({ state }) => state.slice(5))).toEqual([
      'FINISHED',
      'FAILED',
      'KILLED',
      'RUNNING',
    ]);
    client.call('shutdown', 'e');
    host.advance(3000);
    expect(client.take('executorEnded')).toMatchObject([{ executorId: 'e' }]);
    expect(host.state().used.isEmpty).toBe(true);
  });

  test("a GPU stays the group's until the group's container has ended", () => {
    const { host, client } = setUp();
    client.accept([group([task('a', 'gpus:1'), member('b')])]);
    host.exit('a');
    expect(host.state().used.amount('gpus')).toBe(1);
    host.exit('b');
    expect(host.state().used.isEmpty).toBe(true);
  });
});

describe('destroying a shared volume', () => {
  /** A and B each have an offer with the volume, and C has one without it. */
  function twoOffers() {
    const host = new Simulation('cpus:4;cpus(web):1;disk(db):256;mem:1024');
    const a = host.subscribe(SHARING);
    const both = shared.plus(volume('w', { shared: true }));
    a.accept([create(both), launch(task('t', shared.plus('cpus:1;mem:128;disk(db):8')))], {});
    const b = host.subscribe(SHARING);
    const c = host.subscribe({ role: 'web' });
    c.call('suppress');
    a.call('revive');
    return { host, a, b, c, both };
  }

  test('is refused while a task of any framework has it, and rescinds nothing', () => {
    const { host, a, b } = twoOffers();
    expectNoChange(host, () => expect(b.accept([destroy(shared)])[0].message).toContain('in use by 1'));
    expect(() => host.machine.destroyVolume({ role: 'db', id: 'v' })).toThrow('in use');
    expect([...a.take('rescind'), ...b.take('rescind')]).toEqual([]);
  });

  test('is refused for a task that is pending, from the same call', () => {
    const { client } = setUp();
    const results = client.accept([create(shared), launch(task('t', shared)), destroy(shared)]);
    expect(results[2].message).toContain('in use');
  });

  test('rescinds each offer that holds it once, and recovers the whole offer', () => {
    const { host, a, b, c, both } = twoOffers();
    host.exit('t');
    const [offer] = a.offers();
    expect(offer.resources.equals(both.plus('cpus:1;mem:128;disk(db):8'))).toBe(true);
    expect(host.state().offered.amount('disk')).toBe(256);
    a.drain();
    b.accept([destroy(both)], {});
    expect(a.take('rescind')).toEqual([{ type: 'rescind', offerId: offer.id }]);
    expect(c.take('rescind')).toEqual([]);
    expect([...a.offered(), ...b.offered()]).toEqual(['cpus:4;disk(db):256;mem:1024']);
    expect(host.effects('delete-volume')).toHaveLength(2);
    a.call('accept', [offer.id], [launch(task('late', shared))], NO_FILTER);
    expect(a.updates()).toMatchObject([{ state: 'TASK_LOST', reason: 'REASON_INVALID_OFFERS' }]);
  });
});

describe('an operator', () => {
  test('has only the offers rescinded that hold what is needed', () => {
    const host = new Simulation('cpus:4;cpus(web):1;disk:512');
    const [plain, web] = [host.subscribe(), host.subscribe({ role: 'web' })];
    host.machine.reserve('cpus(db):1');
    host.advance(0);
    expect([plain.take('rescind').length, web.take('rescind').length]).toEqual([1, 0]);
    expect(sorted(host.state().free)).toBe('cpus(db, dynamic):1');
    host.machine.unreserve('cpus(db):1');
    expect(sorted(host.state().total)).toBe('cpus(web):1;cpus:4;disk:512');
  });

  test.each([
    ['INSUFFICIENT_RESOURCES', (machine) => machine.reserve('cpus(db):4')],
    ['INSUFFICIENT_RESOURCES', (machine) => machine.unreserve('disk(db):1')],
    ['INSUFFICIENT_RESOURCES', (machine) => machine.createVolumes([{ role: 'db', id: 'w', size: '1GiB' }])],
    [
      'INSUFFICIENT_RESOURCES',
      (machine) => machine.createVolumes(['w', 'x'].map((id) => ({ role: 'web', id, size: 300 }))),
    ],
    [
      'VOLUME_EXISTS',
      (machine) => machine.createVolumes(['w', 'v'].map((id) => ({ role: 'db', id, size: 1 }))),
    ],
    ['VOLUME_EXISTS', (machine) => machine.createVolumes([{ role: 'db', id: 'v', size: 1 }])],
    ['UNKNOWN_VOLUME', (machine) => machine.destroyVolume({ role: 'web', id: 'v' })],
    ['INVALID_ARGUMENT', (machine) => machine.reserve('cpus:1')],
    ['INVALID_ARGUMENT', (machine) => machine.createVolumes([{ role: '*', id: 'w', size: 1 }])],
    ['INVALID_ARGUMENT', (machine) => machine.createVolumes([{ role: 'db', id: '../w', size: 1 }])],
    ['INVALID_ARGUMENT', (machine) => machine.createVolumes([{ role: 'db', id: 'w', size: -1 }])],
    ['INVALID_ARGUMENT', (machine) => machine.createVolumes([{ role: 'db', id: 'w' }])],
  ])('is refused with %s, and nothing is rescinded', (code, call) => {
    const { host, client } = setUp();
    client.accept([create(shared), launch(task('t', 'cpus:1'))]);
    expectNoChange(host, () => expect(() => call(host.machine)).toThrow(expect.objectContaining({ code })));
    expect(host.pending).toEqual([]);
  });

  test('is shown what tells two reservations of a role apart', () => {
    const { host } = setUp();
    const cpu = Resources.from('cpus:1').reservedFor('db', {
      principal: 'ann',
      labels: [{ key: 'k', value: 'v' }],
    });
    expect(() => host.machine.unreserve(cpu)).toThrow('cpus(db, dynamic, by ann, k=v):1');
  });

  test("gets a volume from the role's disk, or from disk that is reserved until it is destroyed", () => {
    const { host } = setUp();
    for (const id of ['v', 'w']) host.machine.createVolumes([{ role: 'db', id, size: 200 }]);
    expect(host.state().total.contains('disk(db):56;disk:312')).toBe(true);
    host.restart();
    for (const id of ['v', 'w']) host.machine.destroyVolume({ role: 'db', id });
    expect(sorted(host.state().total)).toBe(HOST);
  });
});

test('a memory limit can be written as a request can', () => {
  const host = new Simulation(HOST);
  host.subscribe().accept([launch(task('t', { mem: '64MiB' }, { limits: { mem: '1GiB' } }))]);
  expect(host.effects('launch')[0].tasks[0].config.limits.memory).toBe(2 ** 30);
});
