// BROKER_RUNS=20000 npm test -- test/broker/property runs it for longer, and BROKER_SEED picks other histories.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Allocator } from '../../lib/broker/machine/allocator.js';
import { Offers } from '../../lib/broker/machine/offers.js';
import { IsometerError } from '../../lib/common/errors.js';
import { Resources } from '../../lib/resources/resources.js';
import { launch, Simulation, task } from './simulation.js';

const OPTIONS = {
  seed: Number(process.env.BROKER_SEED ?? 1),
  numRuns: Number(process.env.BROKER_RUNS ?? 100),
};
const HOST = 'cpus:6;cpus(db):2;mem:4096;disk:300;disk(db):300;gpus:2;ports:[1-8]';
/** In thousandths. The checks add up by themselves, and do not rely on the arithmetic of Resources. */
const AMOUNTS = { cpus: 8000, mem: 4_096_000, disk: 600_000, gpus: 2000, ports: 8 };
const CAPABILITIES = ['SHARED_RESOURCES', 'GPU_RESOURCES'];
const FRAMEWORKS = [
  { role: 'db', capabilities: CAPABILITIES, failoverTimeout: '20s' },
  { role: 'db', capabilities: CAPABILITIES },
  { roles: ['db/a', 'web'], capabilities: [...CAPABILITIES, 'MULTI_ROLE'], failoverTimeout: '5s' },
  { role: 'web' },
];

const small = fc.nat(11);
const weighted = (weights) =>
  fc.oneof(...Object.entries(weights).map(([kind, weight]) => ({ weight, arbitrary: fc.constant(kind) })));
const operation = fc.record({
  kind: weighted({ launch: 5, group: 2, create: 4, destroy: 4, reserve: 1, unreserve: 1 }),
  a: small,
  b: small,
});
const step = fc.record({
  kind: weighted({
    ...{ accept: 14, exit: 6, subscribe: 3, advance: 3, operate: 3, acknowledge: 2, revive: 2 },
    ...{ decline: 1, kill: 1, suppress: 1, disconnect: 1, teardown: 1, restart: 1, crash: 1 },
  }),
  a: small,
  b: small,
  operations: fc.array(operation, { maxLength: 4 }),
});
const histories = fc.record({
  offerTimeoutMs: fc.constantFrom(undefined, 2500),
  steps: fc.array(step, { minLength: 1, maxLength: 60, size: 'max' }),
});

const pick = (list, index) => list[index % list.length];
const volumeKey = ({ reservation, volume }) => `${reservation.role} ${volume.id}`;

/** The parts by kind, so that a double of any shows as a sum that is too large. A shared volume counts once. */
function addUp(parts, kindOf) {
  const sums = {};
  const seenShared = new Set();
  for (const resource of parts.flatMap((part) => part.toJSON())) {
    if (resource.volume?.shared && seenShared.has(volumeKey(resource))) continue;
    if (resource.volume?.shared) seenShared.add(volumeKey(resource));
    const add = (amount, port) => {
      sums[kindOf(resource, port)] = (sums[kindOf(resource, port)] ?? 0) + amount;
    };
    if (resource.scalar) add(Math.round(resource.scalar * 1000));
    for (const [begin, end] of resource.ranges ?? [])
      for (let port = begin; port <= end; port++) add(1, port);
  }
  return sums;
}
const byName = ({ name }) => name;
const byKind = ({ name, reservation, volume }, port) =>
  [name, reservation?.role, reservation?.type, volume?.id, port].join();

class History {
  clients = [];
  generations = FRAMEWORKS.map(() => 0);
  /** Every offer that was ever made, so that stale ones and those of others are answered too. */
  everOffered = [];
  /** What the frameworks have been told is outstanding. */
  believed = new Map();
  /** The volumes' directories, and the instance of each. */
  directories = new Map();
  launches = 0;

  constructor(offerTimeoutMs, seen) {
    this.seen = seen;
    this.host = new Simulation(HOST, { offerTimeoutMs, recoveryTimeoutMs: 30_000 });
    this.host.observe = (effect) => this.observe(effect);
    for (const index of [0, 1, 2]) this.subscribe({ a: index });
  }

  observe({ type, event, connectionId, volume, tasks }) {
    if (type === 'make-volume') {
      const owner = this.directories.get(volumeKey(volume.resource));
      assert.ok([undefined, volume.instance].includes(owner), "a volume adopted another's directory");
      this.directories.set(volumeKey(volume.resource), volume.instance);
    }
    if (type === 'delete-volume') this.directories.delete(volumeKey(volume.resource));
    for (const { role, id } of tasks?.flatMap(({ volumes }) => volumes) ?? [])
      assert.ok(this.directories.has(`${role} ${id}`), 'a task was launched on a missing volume');
    if (event?.type === 'offer') {
      this.everOffered.push(event.offer);
      this.believed.set(event.offer.id, { ...event.offer, connectionId });
    }
    if (event?.type === 'rescind') this.believed.delete(event.offerId);
    if (event?.type === 'closed')
      for (const [id, offer] of this.believed)
        if (offer.connectionId === connectionId) this.believed.delete(id);
    this.seen.add(event?.status?.reason ?? event?.status?.state ?? event?.type ?? type);
  }

  connected(index) {
    return pick(
      this.clients.filter(
        (client) => client?.connection.isOpen && this.host.clients.has(client.connection.id),
      ),
      index,
    );
  }

  subscribe({ a }) {
    const index = a % FRAMEWORKS.length;
    const id = () => `f${index}-${this.generations[index]}`;
    if (this.host.machine.books.frameworks.removed.has(id())) this.generations[index]++;
    this.clients[index] = this.host.subscribe({ id: id(), ...FRAMEWORKS[index] });
  }

  operationOn(pool, role, { kind, a, b }) {
    const some = (wanted) => pool.find(wanted) ?? Resources.from(wanted);
    const volumes = pool.volumes.length > 0 ? [pick(pool.volumes, a)] : [];
    const newTask = (index) => {
      const wanted = {
        cpus: 0.3 * (1 + (index % 4)),
        mem: 100,
        gpus: Number(b > 9),
        ports: b % 3 ? undefined : `[${a}-${a}]`,
      };
      return task(`t${b === 0 ? 0 : ++this.launches}`, some(wanted).plus(index % 3 ? volumes : []));
    };
    const plain = [...pool].filter(({ volume, reservation }) => !volume && reservation);
    if (kind === 'launch') return launch(newTask(b));
    if (kind === 'group') {
      const executor = { id: `e${a % 2}`, resources: 'cpus:0.1;mem:32;disk:1' };
      return { type: 'launchGroup', executor, tasks: [newTask(a), newTask(b)] };
    }
    if (kind === 'reserve')
      return { type: kind, resources: Resources.from('cpus:0.7;disk:50').reservedFor(role) };
    if (kind === 'unreserve') return { type: kind, resources: plain.slice(a % 3) };
    if (kind === 'destroy') return { type: kind, volumes };
    const disk = pick(
      plain.filter(({ name }) => name === 'disk'),
      a,
    );
    const volume = { id: `v${a % 3}`, containerPath: 'data', shared: b % 4 > 0 };
    return { type: kind, volumes: disk ? [{ ...disk, scalar: 20 + b, volume }] : [] };
  }

  /** Mostly a framework's own offers. Sometimes with any other that there has been. */
  answer({ a, b }) {
    const chosen = pick([...this.believed.values()], a);
    if (!chosen) return undefined;
    const { connectionId, role } = chosen;
    const others = [...this.believed.values()].filter(
      (each) => each.connectionId === connectionId && each.role === role,
    );
    const offers = b === 11 ? [chosen, pick(this.everOffered, a)] : b % 2 ? others : [chosen];
    const ids = offers.map(({ id }) => id);
    for (const id of ids) if (this.believed.get(id)?.connectionId === connectionId) this.believed.delete(id);
    const pool = offers.reduce((sum, { resources }) => sum.plus(resources), Resources.none);
    const filters = { refuseFor: pick([0, 1000, 5000], b) };
    return { connection: this.host.clients.get(connectionId).connection, ids, pool, role, filters };
  }

  accept(step) {
    const { connection, ids, pool, role, filters } = this.answer(step) ?? {};
    if (!connection) return;
    const operations = step.operations.map((each) => this.operationOn(pool, role, each));
    connection.accept(ids, operations, filters);
    const effects = this.host.pending.map(({ type, event }) => event?.type ?? type);
    if (effects.includes('rescind') && effects.includes('delete-volume')) this.seen.add('rescind on destroy');
  }

  decline(step) {
    const answer = this.answer(step);
    answer?.connection.decline(answer.ids, answer.filters);
  }

  operate({ a, b }) {
    const { machine } = this.host;
    const name = { role: 'db', id: `v${a % 3}` };
    const calls = [
      () => machine.createVolumes([{ ...name, size: 30 * (1 + a), shared: a % 4 > 0 }]),
      () => machine.destroyVolume(name),
      () => machine[a % 2 ? 'reserve' : 'unreserve']('cpus(web):1;ports(web):[2-3]'),
    ];
    try {
      pick(calls, b)();
    } catch (error) {
      if (!(error instanceof IsometerError)) throw error;
    }
  }

  exit({ a, b }) {
    const id = pick([...this.host.running], a);
    if (id) this.host.end(id, { exitCode: b % 2, status: (b % 2) << 8 });
  }

  kill({ a, b }) {
    this.connected(a)?.connection.kill(pick(this.host.state().tasks, b)?.id ?? 'unknown');
  }

  restart() {
    this.host.restart();
    this.believed.clear();
    this.host.carryOut();
    for (const index of [0, 1]) this.subscribe({ a: index });
  }

  /** In the middle of the effects of an ACCEPT. */
  crash(step) {
    this.accept(step);
    this.host.carryOut(step.a % 4);
    this.restart();
  }

  advance = ({ a }) => this.host.advance(pick([1, 1000, 3000, 11_000], a));
  acknowledge = ({ a }) => this.connected(a)?.drain();
  revive = ({ a }) => this.connected(a)?.connection.revive();
  suppress = ({ a }) => this.connected(a)?.connection.suppress();
  disconnect = ({ a }) => this.connected(a)?.connection.disconnect();
  teardown = ({ a }) => this.connected(a)?.connection.teardown();

  check() {
    const { ledger, tasks, allocator, volumes } = this.host.machine.books;
    const { total, free, offered, used, offers } = this.host.state();
    assert.deepEqual(offers.map(({ id }) => id).sort(), [...this.believed.keys()].sort());
    const held = [
      ...[...this.believed.values()].map(({ resources }) => resources),
      ...[...tasks.live.values()].map(({ resources }) => Resources.from(resources)),
      ...[...tasks.executors.values()].map(({ resources, keptGpus }) =>
        Resources.from([...resources, ...keptGpus]),
      ),
    ];
    const shared = total.filter(({ volume }) => volume?.shared);
    assert.deepEqual(addUp([total], byName), AMOUNTS, 'the total changed');
    const fault = 'free, offered and used do not add up to the total';
    assert.deepEqual(addUp([ledger.free, ...held, shared], byKind), addUp([total], byKind), fault);
    assert.equal(free.amount('disk') + offered.amount('disk') + used.amount('disk'), 600, fault);
    const charged = allocator.standings().map((role) => role.held);
    assert.deepEqual(addUp(charged, byKind), addUp(held, byKind), 'the shares are not what is held');
    for (const each of held.flatMap((resources) => resources.volumes))
      assert.ok(this.directories.has(volumeKey(each)), 'a destroyed volume is held');
    const recorded = volumes.all().map(({ resource, instance }) => [volumeKey(resource), instance]);
    assert.deepEqual(new Map(recorded), this.directories, 'the directories are not those of the volumes');
    assert.deepEqual(new Set([...tasks.live.keys(), ...tasks.executors.keys()]), this.host.running);
  }
}

function play(seen, { offerTimeoutMs, steps }) {
  const history = new History(offerTimeoutMs, seen);
  for (const each of steps) {
    history[each.kind](each);
    history.host.advance(0);
    history.check();
  }
  history.host.restart();
  history.believed.clear();
  history.host.advance(40_000);
  history.host.advance(3000);
  history.check();
  assert.ok(history.host.state().used.isEmpty, 'something is held with no framework left');
}

test('whatever happens, everything adds up, nothing unshared is in two places, and no destroyed volume is held', () => {
  const seen = new Set();
  fc.assert(
    fc.property(histories, (history) => play(seen, history)),
    OPTIONS,
  );
  const expected = ['rescind on destroy', 'executorEnded', 'shrink', 'TASK_KILLED', 'TASK_FINISHED'];
  const reasons = ['REASON_INVALID_OFFERS', 'REASON_TASK_INVALID', 'REASON_SLAVE_RESTARTED'];
  expect([...seen]).toEqual(expect.arrayContaining([...expected, ...reasons]));
}, 0);

test('that property fails when the offers that a DESTROY rescinds are not recovered', () => {
  onTestFinished(() => void vi.restoreAllMocks());
  const { rescind } = Offers.prototype;
  vi.spyOn(Offers.prototype, 'rescind').mockImplementation(function (offer) {
    const recover = vi.spyOn(Allocator.prototype, 'recover').mockImplementation(() => {});
    rescind.call(this, offer);
    recover.mockRestore();
  });
  // With no timeouts and no operator, only a framework's DESTROY rescinds.
  const onlyDestroys = histories.map(({ steps }) => ({
    steps: steps.filter(({ kind }) => kind !== 'operate'),
  }));
  const property = fc.property(onlyDestroys, (history) => play(new Set(), history));
  const { errorInstance } = fc.check(property, { ...OPTIONS, endOnFailure: true });
  expect(errorInstance?.message).toContain('free, offered and used do not add up to the total');
});
