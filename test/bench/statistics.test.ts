import { expect, describe as group, test } from 'vitest';
import { seededRandom, shuffled } from '../../lib/bench/shuffle.js';
import { criticalValue, ratioOf, ratioPrecision, verdictOf } from '../../lib/bench/statistics/compare.js';
import { describe } from '../../lib/bench/statistics/describe.js';
import { estimate, subtract, unpaired } from '../../lib/bench/statistics/estimate.js';
import { StoppingRule } from '../../lib/bench/stopping.js';

const TRIALS = 1000;
const TRUE_RATIO = 1.05;
const normal = (random) => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());

/** Each makes a machine: a function that gives the factor by which its next run is slowed. */
const MACHINES = {
  skewed: (random) => () => 1 - 0.15 * Math.log(1 - random()),
  'with outliers': (random) => () => (1 + 0.08 * normal(random)) * (random() < 0.05 ? 2 + 8 * random() : 1),
  'slowing down': (random) => {
    let runs = 0;
    return () => (1 + 0.003 * runs++) * Math.exp(0.08 * normal(random));
  },
  'wandering, skewed and with outliers': (random) => {
    let level = 0;
    return () => {
      level = 0.98 * level + 0.03 * normal(random);
      return Math.exp(level) * (1 - 0.1 * Math.log(1 - random())) * (random() < 0.03 ? 4 : 1);
    };
  },
};

/** Runs rounds as a benchmark does, and gives a series for each cost. */
function simulate(costs, machine, random, isDone) {
  const series = costs.map(() => []);
  do for (const index of shuffled([...costs.keys()], random)) series[index].push(costs[index] * machine());
  while (!isDone(series));
  return series;
}

function coverage(seed, trial) {
  const random = seededRandom(seed);
  const ratios = Array.from({ length: TRIALS }, () => trial(random));
  return ratios.filter(({ low, high }) => low <= TRUE_RATIO && TRUE_RATIO <= high).length / TRIALS;
}

function expectNominal(covered) {
  expect(covered).toBeGreaterThanOrEqual(0.93);
  expect(covered).toBeLessThanOrEqual(0.97);
}

group.for(Object.keys(MACHINES))('intervals hold the true ratio 95 times in 100: %s', (name) => {
  test.for([10, 100])('after %i rounds', (rounds) => {
    const covered = coverage(rounds, (random) => {
      const series = simulate(
        [TRUE_RATIO, 1],
        MACHINES[name](random),
        random,
        ([made]) => made.length === rounds,
      );
      return ratioOf(...series.map(estimate)) ?? { low: 0, high: Number.POSITIVE_INFINITY };
    });
    expectNominal(covered);
  });

  test.for([0.05, 0.025])('when stopping at a precision of %f', (precision) => {
    const covered = coverage(1, (random) => {
      let made = [];
      const limits = { minRuns: 10, maxRuns: Number.POSITIVE_INFINITY, seconds: 1, precision };
      const rule = new StoppingRule(limits, () => ratioPrecision(...made.map(estimate)));
      simulate([TRUE_RATIO, 1], MACHINES[name](random), random, (series) => {
        made = series;
        return rule.reasonToStop(series[0].length, 0);
      });
      const ratio = ratioOf(...made.map(estimate));
      if ((ratio.high - ratio.low) / 2 > precision * ratio.value) throw new Error('it stopped too soon');
      return ratio;
    });
    expectNominal(covered);
  });

  test("with the shell's start-up subtracted", () => {
    const covered = coverage(2, (random) => {
      const series = simulate(
        [1 + TRUE_RATIO, 2, 1],
        MACHINES[name](random),
        random,
        ([made]) => made.length === 50,
      );
      const [subject, reference, shell] = series.map(estimate);
      return ratioOf(subtract(subject, shell), subtract(reference, shell));
    });
    expectNominal(covered);
  });
});

test('intervals against a baseline err on the wide side', () => {
  const covered = coverage(3, (random) => {
    const machine = MACHINES.skewed(random);
    const alone = (cost) => unpaired(estimate(Array.from({ length: 40 }, () => cost * machine())));
    return ratioOf(alone(TRUE_RATIO), alone(1));
  });
  expect(covered).toBeGreaterThanOrEqual(0.95);
  expect(covered).toBeLessThan(0.995);
});

test('critical values are those of the tables', () => {
  const table = { 1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 9: 2.262, 30: 2.042, 1000: 1.962 };
  for (const [degrees, value] of Object.entries(table))
    expect(criticalValue(Number(degrees))).toBeCloseTo(value, 2);
});

test('a sample is described as by hand', () => {
  const values = [100, 1, 2, 3, 4];
  expect(describe(values)).toEqual({
    ...{ count: 5, median: 3, lowerQuartile: 2, upperQuartile: 4, mean: 22, min: 1, max: 100, outliers: 1 },
    stddev: expect.closeTo(Math.sqrt(7610 / 4)),
  });
  // Winsorized, they are 4 2 2 3 4: squares of 4 about their mean, and 3 values kept.
  expect(estimate(values)).toMatchObject({ value: 3, standardError: expect.closeTo(Math.sqrt(4 / 6)) });
  expect(estimate([undefined, 5, undefined, 7])).toMatchObject({ value: 6, count: 2 });
});

test('zeros, constants and too few runs give no false ratio', () => {
  const [zeros, tenths, noise] = [Array(7).fill(0), Array(7).fill(0.1), [0, 9, 0, 0, 8, 0, 1]].map(estimate);
  expect([verdictOf(zeros, zeros), ratioOf(zeros, zeros)]).toEqual(['no-difference-detected', undefined]);
  expect([verdictOf(tenths, zeros), ratioOf(tenths, zeros)]).toEqual(['higher', undefined]);
  expect(ratioOf(tenths, noise)).toBeUndefined();
  expect(verdictOf(tenths, unpaired(estimate(Array(17).fill(0.1))))).toBe('no-difference-detected');
  expect(verdictOf(estimate([9, 9]), tenths)).toBe('too-few-runs');
});

test('every order is as likely as another', () => {
  const random = seededRandom(7);
  const counts = {};
  for (let draw = 0; draw < 6000; draw++) {
    const order = shuffled(['a', 'b', 'c'], random).join('');
    counts[order] = (counts[order] ?? 0) + 1;
  }
  expect(Object.keys(counts)).toHaveLength(6);
  for (const count of Object.values(counts)) expect(Math.abs(count - 1000)).toBeLessThan(100);
});
