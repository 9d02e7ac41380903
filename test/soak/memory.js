// How the soak measures memory, and its rule for a leak.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile } from './faults.js';

const KiB = 1024;
const MiB = 1024 * KiB;

/**
 * The agent's histories, of 1000 frameworks and 24,000 samples, fill during the first quarter of a full run. In a
 * shorter run they are still filling, at up to this pace, and its few samples give a less steady floor.
 */
const FILLING_PER_SECOND = 5 * KiB;
export const FULL_SECONDS = 1200;
const slack = (seconds) =>
  seconds < FULL_SECONDS ? 768 * KiB + (FILLING_PER_SECOND * seconds) / 2 : 384 * KiB;

/**
 * What is judged, how much it may grow in a run, and the shortest run in which start-up does not pass for growth.
 * Resident memory is coarse, but it alone shows what is mapped without malloc.
 */
export const GAUGES = {
  heap: { label: 'live heap', mostGrowth: slack, shortestSeconds: 60 },
  malloc: { label: 'malloc in use', mostGrowth: slack, shortestSeconds: 60 },
  resident: { label: 'resident', mostGrowth: () => 4 * MiB, shortestSeconds: FULL_SECONDS },
};
const FEWEST_SAMPLES_A_QUARTER = 10;

/** V8 goes on optimising for many minutes, and drops and remakes bytecode. Both would pass for a leak, or hide one. */
export const STEADY_V8 = [
  '--no-opt',
  '--no-maglev',
  '--no-sparkplug',
  '--no-flush-bytecode',
  '--no-lazy-feedback-allocation',
];

/**
 * The smallest leak that is sure to fail. Growth is measured over half the run, and a process without a leak may
 * shrink by as much as it may grow.
 */
export const smallestLeakPerSecond = (gauge, seconds) =>
  (2 * GAUGES[gauge].mostGrowth(seconds)) / (seconds / 2);

export class Gauges {
  #addon;

  constructor(scratch) {
    const headers = join(process.execPath, '../../include/node');
    this.#addon = compile('malloc.c', join(scratch, 'malloc.node'), `-I${headers}`);
  }

  /** For a process whose files are in `directory`. `leak` is what gauge.cjs should plant. */
  environmentFor({ directory }, leak = '') {
    return {
      NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --require "${import.meta.dirname}/gauge.cjs"`,
      SOAK_GAUGE: `${directory}.gauge`,
      SOAK_MALLOC_ADDON: this.#addon,
      SOAK_LEAK: leak,
      // So that resident memory is what is in use, and not what glibc has yet to give back.
      MALLOC_ARENA_MAX: '2',
      MALLOC_MMAP_THRESHOLD_: '131072',
    };
  }

  /** For each gauge, its `[time, bytes]` so far. */
  samplesOf({ directory, resident }) {
    const lines = readFileSync(`${directory}.gauge`, 'latin1').split('\n').slice(0, -1);
    const column = (index) =>
      lines.map((line) => line.split(' ').map(Number)).map((row) => [row[0], row[index]]);
    return { heap: column(1), malloc: column(2), resident };
  }
}

/** Workers and buffers come and go above the lowest decile, and a leak raises it. */
const floorOf = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 10)];

/** Rows as in verdict.js, for the `seconds` from the time `began`. The first quarter is left for start-up. */
export function judgeMemory(samples, began, seconds) {
  return Object.entries(GAUGES).flatMap(([gauge, { label, mostGrowth, shortestSeconds }]) => {
    const quarters = [0, 1, 2, 3].map((quarter) =>
      samples[gauge]
        .filter(([time]) => Math.floor((time - began) / (seconds * 250)) === quarter)
        .map(([, bytes]) => bytes),
    );
    const floors = quarters.map(floorOf);
    const growth = floors[3] - floors[1];
    const verdict = () => {
      if (seconds < shortestSeconds) return { unjudged: `${label} memory, which takes ${shortestSeconds} s` };
      if (quarters.some(({ length }) => length < FEWEST_SAMPLES_A_QUARTER))
        return { problem: 'too few samples' };
      const perDay = (smallestLeakPerSecond(gauge, seconds) * 86_400) / MiB;
      return {
        reach: `Judged: ${label} may grow by ${mostGrowth(seconds) / KiB} KiB, which catches a leak of ${Math.ceil(perDay)} MiB a day.`,
        problem: !(growth <= mostGrowth(seconds)) && 'it leaks',
      };
    };
    return [
      {
        label: `${label}, MiB by quarter`,
        figure: floors.map((bytes) => (bytes / MiB).toFixed(2)).join(' '),
      },
      { label: `${label}, growth`, figure: `${Math.round(growth / KiB)} KiB`, ...verdict() },
    ];
  });
}
