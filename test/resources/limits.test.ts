import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatCpuList, parseCpuList } from '../../lib/resources/cpu-list.js';
import { combineAllotments, NO_ALLOTMENT, parseAllotment } from '../../lib/resources/limits.js';

const parse = (given) => combineAllotments(NO_ALLOTMENT, parseAllotment(given));

test('limits as people type them', () => {
  const limits = {
    cpus: '0.5',
    memory: '1 GiB',
    swap: 'unlimited',
    pids: '20',
    cpuset: '3, 0-1,2',
    timeout: 0,
    cpuTime: '2m',
  };
  expect(parse({ limits }).limits).toEqual({
    cpus: 0.5,
    memoryBytes: 2 ** 30,
    swapBytes: null,
    pids: 20,
    cpuset: '0-3',
    timeoutSeconds: null,
    cpuTimeSeconds: 120,
  });
});

test.for([
  [{ limits: { cpus: 0 } }, /cpus limit: "0" is not a number from 0.01/],
  [{ limits: { cpus: '0,5' } }, /cpus limit/],
  [{ limits: { cpus: Number.NaN } }, /cpus limit/],
  [{ limits: { pids: 1.5 } }, /whole number/],
  [{ limits: { cpuWeight: 10_001 } }, /1 to 10000/],
  [{ limits: { memory: 100 } }, /Give a unit/],
  [{ requests: { memory: '100' } }, /Give a unit/],
  [{ limits: { memory: '1G', swap: '512' } }, /swap limit: .*Give a unit/],
  [{ limits: { io: { writeBytesPerSecond: '100' } } }, /Give a unit/],
  [{ limits: { memory: null } }, /not a size/],
  [{ limits: { swap: '1G' } }, /memory limit/],
  [{ limits: { cpuset: '3-1' } }, /list of CPUs/],
  [{ limits: { cpuset: '0-99999999999' } }, /list of CPUs/],
  [{ limits: { io: {} } }, /at least one/],
  [{ limits: { io: { readBps: 5 } } }, /readBps/],
  [{ limits: { io: { device: '/proc', readsPerSecond: 5 } } }, /not on a block device/],
  [{ limits: '1G' }, /must be an object/],
  [{ requests: { cpus: 2 }, limits: { cpus: 1 } }, /below its request/],
])('%j is refused', ([given, message]) => {
  expect(() => parse(given)).toThrow(message);
});

test('any set of CPUs survives being written as a list', () => {
  const sets = fc
    .uniqueArray(fc.nat(40), { minLength: 1 })
    .map((cpus) => cpus.sort((left, right) => left - right));
  fc.assert(
    fc.property(sets, (cpus) => void expect(parseCpuList(formatCpuList(cpus))).toEqual(cpus)),
    { seed: 1 },
  );
});
