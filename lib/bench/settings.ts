import { invalidArgument } from '../common/errors.js';
import { type Duration, parseDuration } from '../metrics/units.js';
import { parseNumber } from '../resources/quantities.js';
import type { BenchOptions, Share } from './options.js';
import { FEWEST_RUNS } from './statistics/compare.js';

const DEFAULT_MIN_RUNS = 10;
const DEFAULT_MIN_SECONDS = 3;
const DEFAULT_PRECISION_BUDGET_SECONDS = 60;

export interface BenchSettings {
  readonly warmup: number;
  readonly minRuns: number;
  readonly maxRuns: number;
  readonly secondsPerCommand: number;
  readonly budgetSeconds?: number;
  readonly precision?: number;
  readonly interleave: boolean;
  readonly seed: number;
  readonly ignoresAnyFailure: boolean;
  readonly expectedExitCodes: readonly number[];
}

/** Text needs its percent sign: 5 could mean 5% or 500%. */
export function parseShare(value: Share, name: string): number {
  const [, percent] = /^\s*\+?(\d+\.?\d*|\.\d+)\s*%\s*$/.exec(`${value}`) ?? [];
  if (Number.isFinite(Number(percent))) return Number(percent) / 100;
  if (typeof value === 'number' && value >= 0 && value < 1) return value;
  throw invalidArgument(`${name}: "${value}" is not a percentage. Write it as in 5% or 0.5%.`);
}

function parseCount(value: unknown, name: string, from: number, to = 1e7): number | undefined {
  return value === undefined ? undefined : parseNumber(value, name, { from, to, whole: true });
}

function parseSeconds(value: Duration | undefined, name: string): number | undefined {
  return value === undefined ? undefined : parseDuration(value, name) / 1000;
}

function parseRunCounts(options: BenchOptions) {
  const runs = parseCount(options.runs, 'runs', 1);
  const min = parseCount(options.minRuns, 'min runs', 1);
  const max = parseCount(options.maxRuns, 'max runs', 1) ?? Number.POSITIVE_INFINITY;
  if (runs !== undefined) {
    const { minRuns, maxRuns, precision, timeBudget } = options;
    if ((minRuns ?? maxRuns ?? precision ?? timeBudget) === undefined)
      return { minRuns: runs, maxRuns: runs };
    throw invalidArgument(
      'runs is an exact count, so it does not go with min runs, max runs, a precision or a time budget.',
    );
  }
  if (min !== undefined && min > max) throw invalidArgument(`min runs (${min}) is above max runs (${max}).`);
  const usualMin = options.timeBudget === undefined ? DEFAULT_MIN_RUNS : FEWEST_RUNS;
  return { minRuns: min ?? Math.min(usualMin, max), maxRuns: max };
}

function parseExitCodes(ignoreFailure: BenchOptions['ignoreFailure'] = false): number[] {
  if (typeof ignoreFailure === 'boolean') return [];
  if (!Array.isArray(ignoreFailure))
    throw invalidArgument('ignore failure: give true, false or a list of exit codes.');
  return ignoreFailure.map((code) => parseNumber(code, 'ignore failure', { from: 0, to: 255, whole: true }));
}

export function parseSettings(options: BenchOptions): BenchSettings {
  const { order = 'interleaved' } = options;
  if (order !== 'interleaved' && order !== 'sequential')
    throw invalidArgument(`order: "${order}" is neither interleaved nor sequential.`);
  const precision = options.precision === undefined ? undefined : parseShare(options.precision, 'precision');
  if (precision === 0) throw invalidArgument('precision: 0% cannot be reached. Give more, as in 1%.');
  return {
    ...parseRunCounts(options),
    warmup: parseCount(options.warmup, 'warmup', 0) ?? 0,
    secondsPerCommand: parseSeconds(options.minTime, 'min time') ?? DEFAULT_MIN_SECONDS,
    budgetSeconds:
      parseSeconds(options.timeBudget, 'time budget') ?? (precision && DEFAULT_PRECISION_BUDGET_SECONDS),
    precision,
    interleave: order === 'interleaved',
    seed: parseCount(options.seed, 'seed', 0, 2 ** 32 - 1) ?? Math.floor(Math.random() * 2 ** 32),
    ignoresAnyFailure: options.ignoreFailure === true,
    expectedExitCodes: parseExitCodes(options.ignoreFailure),
  };
}
