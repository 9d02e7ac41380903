// Large calls, and many calls. How their time grows is in bench/suites/broker.js.
import { expect, test } from 'vitest';
import { stateOf } from '../../lib/broker/machine/view.js';
import { Resources } from '../../lib/resources/resources.js';
import { launch, Simulation, task } from './simulation.js';

const times = (count: number, make) => Array.from({ length: count }, (_, index) => make(index));

test('a task takes 20,000 separate ports', () => {
  const simulation = new Simulation('cpus:1;ports:[0-39999]');
  const client = simulation.subscribe();
  const ports = times(20_000, (index) => ({ name: 'ports', ranges: [[2 * index, 2 * index]] }));
  client.accept([launch(task('a', ports))]);
  const left = [
    ...stateOf(simulation.machine.books).total.minus(stateOf(simulation.machine.books).used),
  ].find(({ name }) => name === 'ports');
  expect(left.ranges).toEqual(times(20_000, (index) => [2 * index + 1, 2 * index + 1]));
});

test('20,000 items of a set, each an entry of its own, are one resource', () => {
  const items = times(20_000, (index) => `${index}`);
  const merged = Resources.from(items.map((item) => ({ name: 'zones', set: [item] })));
  expect([...merged]).toEqual([{ name: 'zones', set: items.toSorted() }]);
});

test('what is stored for a new volume does not grow with the volumes of other roles', () => {
  const simulation = new Simulation('disk:1000');
  const sizes = times(200, (index) => {
    const before = new Map(simulation.stored);
    simulation.machine.createVolumes([{ role: `role${100 + index}`, id: 'v', size: 1 }]);
    return JSON.stringify([...simulation.stored].filter(([key, record]) => before.get(key) !== record))
      .length;
  });
  expect(Math.max(...sizes)).toBeLessThan(2 * sizes[0]);
  expect(stateOf(simulation.machine.books).total.volumes).toHaveLength(200);
});
