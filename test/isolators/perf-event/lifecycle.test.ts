import { expect, test } from 'vitest';
import { has } from '../../support/needs.js';
import { makeIsolator } from './harness.js';

const withCode = (code: string) => expect.objectContaining({ code });
const container = { id: 'job', plan: { events: 'cgroup' }, cgroups: {} };

test.for([
  [{ events: 'cycles', duration: '2s', interval: '1s' }, 'INVALID_ARGUMENT'],
  [{ events: 'cycles', interval: '9s' }, 'INVALID_ARGUMENT'],
  [{ events: 'cycles', duration: '61s' }, 'INVALID_ARGUMENT'],
  [{ events: 'cycles', duration: 0 }, 'INVALID_ARGUMENT'],
  [{ events: 'cycles', interval: '5weeks' }, 'INVALID_ARGUMENT'],
  [{ events: 'cycles', interval: 'soon' }, 'INVALID_ARGUMENT'],
  [{ events: [] }, 'INVALID_ARGUMENT'],
  [{ events: '' }, 'INVALID_ARGUMENT'],
  [{}, 'INVALID_ARGUMENT'],
  [{ events: 'cycles,task-clock,invalid-event' }, 'UNKNOWN_EVENT'],
])('creation refuses %j', ([options, code]) => {
  expect(() => makeIsolator(options)).toThrow(withCode(code));
});

test('a duration may equal the interval', () => {
  expect(() => makeIsolator({ events: 'cycles,task-clock', interval: '10s' })).not.toThrow();
});

test('wrong ids', async () => {
  const { isolator } = makeIsolator({ events: 'faults' });
  expect(isolator.usage('job')).toEqual({});
  await isolator.cleanup('job');
  await expect(isolator.isolate('job', process.pid)).rejects.toThrow(withCode('UNKNOWN_CONTAINER'));
  isolator.prepare('job', container);
  expect(() => isolator.prepare('job', container)).toThrow(withCode('ALREADY_PREPARED'));
});

test.for([
  [undefined, undefined],
  [{ events: 'faults' }, []],
])('options %j count nothing and ask for no cgroup', async ([options, events]) => {
  const { isolator, launch } = makeIsolator(options);
  expect(isolator.controllers({ ...container, events })).toEqual([]);
  await launch('job', ['true'], { events });
  expect(await isolator.usage('job')).toEqual({});
});

test('it asks for a cgroup only if it will count one', () => {
  const { isolator } = makeIsolator({ events: 'faults' });
  expect(isolator.controllers({ ...container, plan: { events: 'per-task' } })).toEqual([]);
  if (has('perf-cgroup')) expect(isolator.controllers(container)).toEqual(['perf_event']);
});

test('a process that is gone makes its events unavailable, and does not fail the launch', async () => {
  const { isolator } = makeIsolator(undefined);
  isolator.prepare('job', { ...container, events: ['faults'] });
  await isolator.isolate('job', 2 ** 22 + 1);
  const usage = await isolator.usage('job');
  expect(usage.perf ?? {}).toEqual({});
  expect(Object.keys(usage.unavailable)).toEqual(['perf.page_faults']);
});
