import { describe, expect, test } from 'vitest';
import { INTERVAL, launch, Simulation, sorted, task, volume } from './simulation.js';

const HOST = 'cpus:4;disk(db):64;mem:1024';
const states = (updates) => updates.map(({ state }) => state.slice(5));

function withTask(info = {}, fields = {}, settings = {}) {
  const host = new Simulation(HOST, settings);
  const client = host.subscribe({ id: 'f', role: 'db', ...info });
  client.accept([launch(task('t', 'cpus:1', fields))]);
  return { host, client };
}

describe('updates', () => {
  test('are held until the one before is acknowledged, and resent after 10 s, doubling to 10 min', () => {
    const { host, client } = withTask();
    const [first] = client.updates();
    client.call('acknowledge', 't', 'wrong');
    for (const seconds of [10, 20, 40, 80, 160, 320, 600, 600]) {
      host.advance(seconds * 1000 - 1);
      expect(client.updates()).toEqual([]);
      host.advance(1);
      expect(client.updates()).toEqual([first]);
    }
    for (let repeat = 0; repeat < 2; repeat++) client.call('acknowledge', 't', first.uuid);
    expect(states([first, ...client.updates()])).toEqual(['STARTING', 'RUNNING']);
    host.advance(10_000);
    expect(states(client.updates())).toEqual(['RUNNING']);
  });

  test('resources are freed at the end, and the id only once that is acknowledged', () => {
    const { host, client } = withTask();
    host.exit('t', 3);
    expect(sorted(host.state().offered)).toBe(HOST);
    expect(client.accept([launch(task('t', 'cpus:1'))])[0].message).toContain('duplicate');
    expect(states(client.drain())).toEqual(['STARTING', 'ERROR', 'RUNNING', 'FAILED']);
    host.advance(INTERVAL);
    expect(client.accept([launch(task('t', 'cpus:1'))])[0].state).toBe('OPERATION_FINISHED');
  });

  test('RECONCILE gives the latest state, once and with no uuid', () => {
    const { host, client } = withTask();
    client.updates();
    client.call('reconcile', ['t', 'unknown']);
    client.call('reconcile');
    client.call('kill', 'unknown');
    host.advance(9000);
    const answers = client.updates();
    expect(states(answers)).toEqual(['RUNNING', 'LOST', 'RUNNING', 'LOST']);
    expect(answers.filter(({ uuid, reason }) => uuid || reason !== 'REASON_RECONCILIATION')).toEqual([]);
  });
});

describe('KILL', () => {
  test.each([
    [undefined, undefined, 3000],
    ['7s', undefined, 7000],
    ['7s', 50, 50],
  ])(
    "with the task's grace %s and the call's %s, SIGKILL follows after %i ms",
    (killGrace, ofCall, expected) => {
      const { host, client } = withTask({}, { killGrace });
      client.call('kill', 't', ofCall);
      client.call('kill', 't', '1h');
      host.advance(expected - 1);
      expect(host.done.map(({ type }) => type)).toEqual(['launch', 'terminate']);
      host.advance(1);
      expect(states(client.drain())).toEqual(['STARTING', 'RUNNING', 'KILLED']);
    },
  );

  test('gives TASK_KILLED whatever the exit code, after TASK_KILLING for those who know it', () => {
    const { host, client } = withTask({ capabilities: ['TASK_KILLING_STATE'] });
    client.call('kill', 't');
    host.exit('t', 0);
    expect(states(client.drain())).toEqual(['STARTING', 'RUNNING', 'KILLING', 'KILLED']);
  });

  test('is carried through a restart', () => {
    const { host, client } = withTask();
    client.call('kill', 't');
    host.advance(2000);
    host.restart();
    host.advance(1000);
    expect(host.state().tasks).toMatchObject([{ state: 'TASK_KILLED' }]);
  });
});

describe('frameworks', () => {
  const again = (host, info = {}) => host.subscribe({ id: 'f', role: 'db', ...info });

  test('one that comes back in time keeps its tasks, gets its updates again, and has no filters', () => {
    const { host, client } = withTask({ failoverTimeout: '30s' });
    client.accept([], { refuseFor: '1h' });
    const unacknowledged = client.updates();
    client.call('disconnect');
    host.advance(29_999);
    const successor = again(host);
    expect(successor.updates()).toEqual(unacknowledged);
    expect(successor.offered()).toEqual(['cpus:3;disk(db):64;mem:1024']);
    host.advance(60_000);
    expect(host.state().tasks).toMatchObject([{ state: 'TASK_RUNNING' }]);
  });

  test('a second subscription ends the first, and voids its offers', () => {
    const { host, client } = withTask();
    const [{ id }] = client.offers();
    for (const change of [{ principal: 'p' }, { user: 'u' }, { checkpoint: true }])
      expect(() => again(host, change)).toThrow('cannot change');
    const successor = again(host);
    expect(client.events.at(-1)).toEqual({ type: 'closed', error: 'Framework failed over' });
    expect(() => client.call('kill', 't')).toThrow('has ended');
    client.call('disconnect');
    expect(successor.call('accept', [id], [launch(task('u', 'cpus:1'))])[0].message).toContain(
      'no longer valid',
    );
    expect(host.effects('terminate')).toEqual([]);
  });

  test.each([
    ['teardown', '1h', 0],
    ['disconnect', undefined, 0],
    ['disconnect', '30s', 30_000],
  ])(
    'after %s with failoverTimeout %s, its tasks are killed and its volumes stay',
    (call, failoverTimeout, wait) => {
      const { host, client } = withTask({ failoverTimeout });
      client.accept([{ type: 'create', volumes: volume('v') }]);
      client.call(call);
      host.advance(wait + 3000);
      host.restart();
      expect(host.state()).toMatchObject({ tasks: [], frameworks: [] });
      expect(sorted(host.state().free)).toBe('cpus:4;disk(db)[v:v]:64;mem:1024');
      expect(() => again(host)).toThrow('has been removed');
    },
  );

  test('a restart gives one that was connected recoveryTimeout, and one that was not its failoverTimeout anew', () => {
    const { host } = withTask();
    host.subscribe({ failoverTimeout: '30s' }).call('disconnect');
    host.clock.time += 3_600_000;
    host.restart();
    host.advance(29_999);
    expect(host.state().frameworks).toHaveLength(2);
    host.advance(1);
    expect(host.state().frameworks).toMatchObject([{ id: 'f', connected: false }]);
    host.advance(33_000);
    expect(host.state()).toMatchObject({ tasks: [], frameworks: [] });
  });

  test.each([
    [{ roles: ['a'] }, 'MULTI_ROLE'],
    [{ role: 'a', capabilities: ['MULTI_ROLE'] }, 'give roles'],
    [{ roles: ['a', 'a'], capabilities: ['MULTI_ROLE'] }, 'duplicate'],
    ...['', '.', 'a/..', 'a//b', '/a', 'a/*', '-a', 'a b', 'a\x7f'].map((role) => [{ role }, 'not a role']),
    [{ capabilities: ['SHARED_RESOURCE'] }, 'Did you mean "SHARED_RESOURCES"'],
    [{ failoverTimeout: -1 }, 'negative'],
    [{ name: undefined }, 'needs a name'],
  ])('%j is refused', (info, reason) => {
    const host = new Simulation(HOST);
    expect(() => host.subscribe(info)).toThrow(reason);
    expect(host.state().frameworks).toEqual([]);
  });
});

describe('a restart', () => {
  test('reports a task whose launch it cut short as lost', () => {
    const host = new Simulation(HOST);
    const client = host.subscribe({ id: 'f' });
    client.connection.accept([client.offers()[0].id], [launch(task('t', 'cpus:1'))]);
    host.restart();
    expect(host.subscribe({ id: 'f' }).drain()).toMatchObject([
      { state: 'TASK_LOST', reason: 'REASON_SLAVE_RESTARTED' },
    ]);
  });

  test('with fewer resources fails only while the tasks that have them run', () => {
    const { host } = withTask();
    expect(() => host.restart('cpus:0.5')).toThrow('no longer cover the running tasks: cpus:0.5 is missing');
    host.running.clear();
    host.restart('cpus:0.5');
    expect(`${host.state().free}`).toBe('cpus:0.5');
  });
});
