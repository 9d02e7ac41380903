import { expect, test } from 'vitest';
import { metricsOf } from '../../lib/broker/machine/metrics.js';
import { INTERVAL, launch, NO_FILTER, SHARING, Simulation, task } from './simulation.js';

const HOST = 'cpus:4;mem:1024';
const ids = (offers) => offers.map(({ id }) => id);

/** Launches a task from a framework's one offer, and stops its offers. */
function hold(client, resources) {
  client.call('suppress');
  client.accept([launch(task(`of-${client.id}`, resources))]);
}

function reviveTogether(host, ...clients) {
  for (const client of clients) client.connection.revive();
  host.advance(0);
}

test('the role with the lowest dominant share is offered all the rest (UnreservedDRF)', () => {
  const host = new Simulation('cpus:6;mem:3584');
  const first = host.subscribe({ role: 'role1' });
  hold(first, 'cpus:2;mem:1024');
  const second = host.subscribe({ role: 'role2' });
  hold(second, 'cpus:1;mem:512');
  reviveTogether(host, first, second);
  expect([first.offered(), second.offered()]).toEqual([[], ['cpus:3;mem:2048']]);
  expect(metricsOf(host.machine.books, 0)).toMatchObject({
    'allocator/mesos/roles/role1/shares/dominant': 2 / 6,
    'allocator/mesos/roles/role2/shares/dominant': 2560 / 3584,
    'allocator/mesos/resources/cpus/offered_or_allocated': 6,
    'master/cpus_used': 3,
    'master/cpus_percent': 0.5,
    'master/gpus_percent': 0,
    'master/outstanding_offers': 1,
    'master/messages_launch_tasks': 2,
    'slave/tasks_running': 2,
  });
});

test('roles come before frameworks, and within a role the largest of the shares counts', () => {
  const host = new Simulation('cpus:10;mem:1000');
  const holding = (role, resources) => {
    const client = host.subscribe({ role });
    hold(client, resources);
    return client;
  };
  const clients = [holding('a', 'cpus:0.1;mem:200'), holding('a', 'cpus:1.5'), holding('b', 'cpus:3')];
  clients.push(host.subscribe({ role: 'b', suppressedRoles: ['b'] }));
  reviveTogether(host, ...clients);
  expect(clients.map((client) => client.offers().length)).toEqual([0, 1, 0, 0]);
});

test.each([
  [1, [3, 3]],
  [2, [2, 4]],
])('with weights 1:%i, the tasks are shared as %j (UpdateWeight)', (weight, expected) => {
  const host = new Simulation('cpus:12;mem:6144', { weights: new Map([['role2', weight]]) });
  const clients = ['role1', 'role2'].map((role) => host.subscribe({ role }));
  for (let count = 0; count < 6; count++)
    clients
      .find(({ events }) => events.some(({ offer }) => offer))
      .accept([launch(task(`t${count}`, 'cpus:2;mem:1024'))]);
  const { tasks } = host.state();
  expect(clients.map(({ id }) => tasks.filter(({ frameworkId }) => frameworkId === id).length)).toEqual(
    expected,
  );
});

test('ties go to whoever has had fewer offers, and then by name', () => {
  const host = new Simulation(HOST);
  const clients = ['c', 'a', 'b'].map((name) => host.subscribe({ name, suppressedRoles: ['*'] }));
  reviveTogether(host, ...clients);
  const order = Array.from({ length: 6 }, () => {
    const client = clients.find(({ events }) => events.length > 0);
    client.accept([]);
    host.advance(INTERVAL);
    return client.connection.framework.name;
  });
  expect(order.join('')).toBe('abcabc');
});

test.each([
  [2 * INTERVAL, 2],
  [1, 1],
  [0, 1],
  [undefined, 5],
  [-1, 5],
  ['3s', 3],
])('what is declined for %s comes back after %i intervals (OfferFilter)', (refuseFor, intervals) => {
  const host = new Simulation(HOST);
  const client = host.subscribe();
  client.call('decline', ids(client.offers()), { refuseFor });
  host.advance(intervals * INTERVAL - 1);
  expect(client.offered()).toEqual([]);
  host.advance(1);
  expect(client.offered()).toEqual([HOST]);
});

test('a filter lasts at least one interval, and at most 365 days', () => {
  const host = new Simulation(HOST, { allocationIntervalMs: 73 * 86_400_000 });
  const client = host.subscribe();
  client.accept([], { refuseFor: 1 });
  host.advance(10);
  host.subscribe({ suppressedRoles: ['*'] });
  expect(client.offered()).toEqual([]);
  client.call('revive');
  client.accept([], { refuseFor: Number.POSITIVE_INFINITY });
  host.advance(364 * 86_400_000);
  expect(client.offered()).toEqual([]);
  host.advance(75 * 86_400_000);
  expect(client.offered()).toEqual([HOST]);
});

test("a filter is one framework's, and lets newly freed resources through at once", () => {
  const host = new Simulation(HOST);
  const client = host.subscribe();
  client.accept([launch(task('t', 'cpus:1'))], {});
  const other = host.subscribe();
  expect(other.events).toMatchObject([{ type: 'offer' }]);
  other.call('teardown');
  host.advance(INTERVAL);
  expect(client.offered()).toEqual([]);
  host.exit('t');
  expect(client.offered()).toEqual([HOST]);
});

test('offers that are declined together are filtered together', () => {
  const host = new Simulation(HOST);
  const client = host.subscribe();
  client.accept([launch(task('t', 'cpus:1'))]);
  host.exit('t');
  const both = ids(client.offers());
  client.call('decline', both);
  host.advance(4 * INTERVAL);
  expect([both.length, client.offered()]).toEqual([2, []]);
});

test('a role sees what is unreserved, its own and its ancestors (Reservations)', () => {
  const host = new Simulation(
    'cpus:1;cpus(role1):2;cpus(role2):3;cpus(role3):4;cpus(role2/a):5;cpus(role2/ab):6',
  );
  expect(host.subscribe({ role: 'role1' }).offered()).toEqual(['cpus(role1):2;cpus:1']);
  expect(host.subscribe({ role: 'role2/ab/c' }).offered()).toEqual(['cpus(role2):3;cpus(role2/ab):6']);
  expect(host.subscribe({ role: 'role2' }).offered()).toEqual([]);
  host.advance(10 * INTERVAL);
  expect(`${host.state().free}`).toBe('cpus(role3):4;cpus(role2/a):5');
});

test('SUPPRESS and a long decline stop offers until REVIVE (SuppressAndReviveOffers, ReviveOffers)', () => {
  const host = new Simulation(HOST);
  const client = host.subscribe();
  client.call('suppress');
  for (const filters of [NO_FILTER, { refuseFor: '1000s' }]) {
    client.accept([], filters);
    host.advance(20 * INTERVAL);
    expect(client.events).toEqual([]);
    client.call('revive');
    expect(client.events).toMatchObject([{ type: 'offer' }]);
  }
});

test("an offer has one role, and each of a framework's roles is suppressed by itself", () => {
  const host = new Simulation('cpus(a):1;cpus(b):2');
  const client = host.subscribe({ roles: ['a', 'b'], capabilities: ['MULTI_ROLE'], suppressedRoles: ['a'] });
  expect(client.offers()).toMatchObject([{ role: 'b' }]);
  expect(() => client.call('revive', ['c'])).toThrow("not one of the framework's roles");
  client.call('revive', ['a']);
  expect(client.offered()).toEqual(['cpus(a):1']);
});

test.each([
  ['cpus:0.009;mem:31;disk:100', 0],
  ['cpus:0.01', 1],
  ['mem:32', 1],
])('%s makes %i offers', (resources, count) => {
  expect(new Simulation(resources).subscribe().offers()).toHaveLength(count);
});

test('GPUs are offered only with GPU_RESOURCES', () => {
  const host = new Simulation(`${HOST};gpus:2`);
  const plain = host.subscribe();
  expect(plain.offered()).toEqual([HOST]);
  plain.call('teardown');
  expect(host.subscribe({ capabilities: ['GPU_RESOURCES'] }).offered()).toEqual(['cpus:4;gpus:2;mem:1024']);
});

test('a shared volume is offered only with SHARED_RESOURCES (SharedResourcesCapability)', () => {
  const host = new Simulation('cpus:1;disk(db):64');
  host.machine.createVolumes([{ role: 'db', id: 'v', size: 64, shared: true }]);
  const plain = host.subscribe({ role: 'db' });
  expect(plain.offered()).toEqual(['cpus:1']);
  plain.call('teardown');
  expect(host.subscribe(SHARING).offered()).toEqual(['cpus:1;disk(db)[v:v, shared]:64']);
});

test('a shared volume goes to one framework in a cycle', () => {
  const host = new Simulation('cpus(db/a):1;cpus(db/b):1;disk(db):64');
  host.machine.createVolumes([{ role: 'db', id: 'v', size: 64, shared: true }]);
  const clients = ['db/a', 'db/b'].map((role) =>
    host.subscribe({ ...SHARING, role, suppressedRoles: [role] }),
  );
  reviveTogether(host, ...clients);
  expect(clients.map((client) => client.offers()[0].resources.volumes.length)).toEqual([1, 0]);
});

test('an offer that times out is rescinded, and offered again with no filter', () => {
  const host = new Simulation(HOST, { offerTimeoutMs: 300 });
  const client = host.subscribe();
  const [offerId] = ids(client.offers());
  host.advance(299);
  expect(client.events).toEqual([]);
  host.advance(1);
  expect(client.events).toMatchObject([{ type: 'rescind', offerId }, { type: 'offer' }]);
  client.accept([launch(task('t', HOST))]);
  host.advance(1000);
  expect(client.take('rescind')).toHaveLength(1);
});
