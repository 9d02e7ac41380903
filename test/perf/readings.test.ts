import { expect, test } from 'vitest';
import { EventCatalog } from '../../lib/perf/catalog.js';
import { derivedRates } from '../../lib/perf/index.js';
import { fakeSysfs } from './fake-sysfs.js';

const count = (value: number) => ({ value, unit: 'count', coverage: 1 });

test('an unsupported event and one that never ran are absent, and the first is not asked for again', async () => {
  const groupCounts = [];
  const binding = {
    async openCounters(_target, groups) {
      groupCounts.push(groups.length);
      return { refusals: [{ kind: 'event-refused', code: 'ENOENT' }], userModeOnly: false, split: true };
    },
    readCounters: async () => Float64Array.of(2, 0, 1, Number.NaN, 0, 1000.4, 0.5, 1_100_000, 1),
  };
  const catalog = new EventCatalog(fakeSysfs({ 'cpu/type': 4 }), () => binding);
  const open = () =>
    catalog.find('bus-cycles,cycles,instructions,task-clock').open({ tasks: [1], startOnExec: true });
  expect(await (await open()).read()).toEqual({
    perf: {
      instructions: { value: 1000, unit: 'count', coverage: 0.5 },
      task_clock: { value: 1.1, unit: 'ms', coverage: 1 },
    },
    unavailable: {
      'perf.bus_cycles': 'this CPU does not count it',
      'perf.cycles': expect.stringMatching(/never got a hardware counter/),
    },
    durationSeconds: 2,
    gaps: 0,
    method: 'per-task, groups split',
  });
  await open();
  expect(groupCounts).toEqual([4, 3]);
});

test('rates need both events, in the same mode, and never divide by zero', () => {
  const perf = {
    cycles: count(200),
    instructions: count(300),
    'branches:u': count(50),
    'branch_misses:u': count(5),
    cache_references: count(8),
    cache_misses: count(2),
  };
  expect(derivedRates(perf)).toEqual({
    instructionsPerCycle: 1.5,
    branchMissRatio: 0.1,
    cacheMissRatio: 0.25,
  });
  expect(derivedRates({ cycles: count(200), 'instructions:u': count(300) })).toEqual({});
  expect(derivedRates({ cycles: count(0), instructions: count(0) })).toEqual({});
});
