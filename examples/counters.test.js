// Performance assertions that hold on a busy machine: they count work, where a timer would count the neighbours too.
import { counters } from 'isometer';
import { afterAll, expect, test } from 'vitest';

const set = await counters(['instructions', 'task-clock', 'page-faults']);
afterAll(() => set.close());

/** The code under test. */
function countDistinct(bytes) {
  const seen = new Uint8Array(256);
  for (let at = 0; at < bytes.length; at++) seen[bytes[at]] = 1;
  return seen.reduce((total, flag) => total + flag);
}

/** The least of a few tries, so that compiling and garbage collection do not count. */
function costOf(event, work, context) {
  const readings = Array.from({ length: 7 }, () => set.measure(work));
  const [{ perf, unavailable }] = readings;
  if (!perf[event]) context.skip(unavailable[`perf.${event}`]);
  return Math.min(...readings.map((reading) => reading.perf[event].value));
}

const input = (length) => Buffer.alloc(length, 'some text');

// Many virtual machines cannot count instructions. CPU time is the next best thing.
test.for(['instructions', 'task_clock'])(
  'ten times the input is not a hundred times the %s',
  (event, context) => {
    const [small, large] = [input(1e5), input(1e6)];
    const largeCost = costOf(event, () => countDistinct(large), context);
    const smallCost = costOf(event, () => countDistinct(small), context);
    expect(largeCost / smallCost).toBeLessThan(30);
  },
);

test('it does not copy its input', (context) => {
  const large = input(40e6);
  // A copy would fault in fresh memory: at least 19 pages, were they all huge ones.
  expect(costOf('page_faults', () => countDistinct(large), context)).toBeLessThan(10);
});
