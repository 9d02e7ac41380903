// The broker's state machine, with a clock, a store and containers that a test controls.
import { StateMachine } from '../../lib/broker/machine/machine.js';
import { stateOf } from '../../lib/broker/machine/view.js';
import { Resources } from '../../lib/resources/resources.js';

export const INTERVAL = 1000;
export const SHARING = { role: 'db', capabilities: ['SHARED_RESOURCES'] };
export const NO_FILTER = { refuseFor: 0 };

export const launch = (...tasks) => ({ type: 'launch', tasks });
export const task = (id, resources, more = {}) => ({ id, command: 'true', resources, ...more });
export const volume = (id, details = {}, disk = 'disk(db):64') =>
  Resources.from(disk).asVolume({ id, containerPath: id, ...details });

export class ManualClock {
  time = 0;
  timers = new Set();
  now = () => this.time;
  date = () => 1.7e12 + this.time;

  after(delay, action) {
    const timer = { due: this.time + delay, action };
    this.timers.add(timer);
    return () => this.timers.delete(timer);
  }

  advance(milliseconds) {
    const end = this.time + milliseconds;
    for (;;) {
      const next = [...this.timers].reduce(
        (first, each) => (first && first.due <= each.due ? first : each),
        null,
      );
      if (!next || next.due > end) break;
      this.timers.delete(next);
      this.time = next.due;
      next.action();
    }
    this.time = end;
  }
}

class Client {
  events = [];

  constructor(simulation, connection) {
    this.simulation = simulation;
    this.connection = connection;
    this.id = connection.framework.id;
  }

  /** Makes a call, and lets all that follows at once happen. */
  call(name, ...args) {
    const value = this.connection[name](...args);
    this.simulation.advance(0);
    return value;
  }

  /** Removes and returns the events of one type. */
  take(type) {
    const taken = this.events.filter((event) => event.type === type);
    this.events = this.events.filter((event) => event.type !== type);
    return taken;
  }

  offers = () => this.take('offer').map(({ offer }) => offer);
  offered = () => this.offers().map(({ resources }) => sorted(resources));
  updates = () => this.take('update').map(({ status }) => status);

  /** Answers every offer that it has had. */
  accept(operations, filters = NO_FILTER) {
    return this.call(
      'accept',
      this.offers().map(({ id }) => id),
      operations,
      filters,
    );
  }

  /** Acknowledges updates until no more come, and returns them. */
  drain() {
    const all = [];
    for (let updates = this.updates(); updates.length > 0; updates = this.updates()) {
      all.push(...updates);
      for (const { taskId, uuid } of updates) if (uuid) this.call('acknowledge', taskId, uuid);
    }
    return all;
  }
}

export const sorted = (resources) => `${resources}`.split(';').sort().join(';');

export class Simulation {
  clock = new ManualClock();
  stored = new Map();
  /** Committed, and not yet carried out. */
  pending = [];
  /** Carried out, other than events. */
  done = [];
  running = new Set();
  clients = new Map();
  #ids = 0;

  constructor(resources, settings = {}) {
    this.restart(resources, settings);
  }

  /** As after kill -9: effects that were not carried out are lost, and containers run on. */
  restart(resources = this.settings.resources, settings = this.settings) {
    this.settings = {
      weights: new Map(),
      allocationIntervalMs: INTERVAL,
      recoveryTimeoutMs: 60_000,
      enforcesReadOnly: true,
      sandboxOf: (id) => `/sandboxes/${id}`,
      ...settings,
      resources: Resources.from(resources),
    };
    this.clock.timers.clear();
    this.pending = [];
    this.clients.clear();
    const records = new Map([...this.stored].map(([key, text]) => [key, JSON.parse(text)]));
    const newId = () => `00000000-0000-4000-8000-${`${++this.#ids}`.padStart(12, '0')}`;
    const commit = ({ changes, effects }) => {
      for (const [key, record] of changes) {
        if (record === null) this.stored.delete(key);
        else this.stored.set(key, JSON.stringify(record));
      }
      this.pending.push(...effects);
    };
    const isRunning = (id) => this.running.has(id);
    this.machine = new StateMachine(
      { clock: this.clock, settings: this.settings, newId, commit },
      { records, isRunning },
    );
    const { live, executors } = this.machine.books.tasks;
    for (const id of [...live.keys(), ...executors.keys()]) {
      if (isRunning(id)) this.machine.running(id, 1);
      else this.machine.ended(id, {});
    }
  }

  subscribe(info = {}) {
    const client = new Client(this, this.machine.subscribe({ name: `f${this.clients.size}`, ...info }));
    this.clients.set(client.connection.id, client);
    this.advance(0);
    return client;
  }

  advance(milliseconds) {
    this.carryOut();
    this.clock.advance(milliseconds);
    this.carryOut();
    this.clock.advance(0);
    this.carryOut();
  }

  carryOut(most = Number.POSITIVE_INFINITY) {
    for (let count = 0; count < most && this.pending.length > 0; count++) {
      const effect = this.pending.shift();
      if (effect.type === 'send') this.clients.get(effect.connectionId)?.events.push(effect.event);
      else this.done.push(effect);
      this.observe?.(effect);
      if (effect.type === 'make-volume') this.machine.volumeMade(effect.volume, true);
      if (effect.type === 'delete-volume') this.machine.volumeDeleted(effect.volume);
      if (effect.type === 'destroy') this.end(effect.containerId, { signal: 'SIGKILL', status: 9 });
      if (effect.type !== 'launch') continue;
      for (const { containerId } of [...(effect.executor ? [effect.executor] : []), ...effect.tasks]) {
        this.running.add(containerId);
        this.machine.running(containerId, 1);
      }
    }
  }

  end(containerId, details) {
    for (const id of [...this.running]) if (id.startsWith(`${containerId}.`)) this.end(id, details);
    if (!this.running.delete(containerId)) return;
    const termination = { id: containerId, exitCode: null, signal: null, limitation: null, ...details };
    this.machine.ended(containerId, { termination });
  }

  exit(taskId, exitCode = 0) {
    const { containerId } = this.state().tasks.find(({ id }) => id === taskId);
    this.end(containerId, { exitCode, status: exitCode << 8 });
    this.advance(0);
  }

  state = () => stateOf(this.machine.books);
  effects = (type) => this.done.filter((effect) => effect.type === type);
}
