import { asIsometerError, IsometerError } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import type { InheritedState } from '../launcher/inherited.js';
import { BENCH_SCHEMA_VERSION, type BenchReport } from '../metrics/bench-report.js';
import { toCommandReport } from './command-report.js';
import { referenceOf } from './comparisons.js';
import { conditionWarnings, readConditions } from './conditions.js';
import { applyGate, baselineWarnings } from './gate.js';
import { thisMachine } from './machine.js';
import type { BenchOptions, CommandInput } from './options.js';
import { COMMAND_OPTIONS, planJobs, SITE_OPTIONS } from './plan.js';
import { Session } from './session.js';
import { parseSettings } from './settings.js';
import { parseThresholds } from './thresholds.js';
import { runWarnings } from './warnings.js';

const BENCH_OPTIONS = [
  ...COMMAND_OPTIONS,
  ...['reference', 'shell', 'warmup', 'runs', 'minRuns', 'maxRuns', 'minTime', 'precision', 'timeBudget'],
  ...['order', 'seed', 'ignoreFailure', 'baseline', 'gate', 'onProgress', 'signal'],
  ...SITE_OPTIONS,
];

/** Rejects for bad options only. What goes wrong later comes back beside the runs that were made. */
export async function conductBenchmark(
  commands: readonly CommandInput[],
  options: BenchOptions,
  inherited?: InheritedState,
): Promise<{ report: BenchReport; error?: IsometerError }> {
  checkOptionNames(options, BENCH_OPTIONS, 'the options of bench');
  const settings = parseSettings(options);
  const jobs = planJobs(commands, options, inherited);
  const thresholds = parseThresholds(options, jobs);
  const baseline =
    options.baseline === undefined
      ? undefined
      : (await import('./baseline.js')).loadBaseline(options.baseline);

  const startedAt = new Date().toISOString();
  const before = readConditions();
  const session = new Session(jobs, settings, options);
  let error: IsometerError | undefined;
  const stoppedBy = await session.run().catch((cause) => {
    // Ctrl-C also reaches the command or the hook, whose failure is then no news.
    if (options.signal?.aborted) {
      error = new IsometerError('ABORT_ERR', 'the benchmark was aborted', { cause: options.signal.reason });
      error.name = 'AbortError';
      return 'interrupt' as const;
    }
    error = asIsometerError(cause, 'BENCHMARK_FAILED', 'the benchmark failed');
    return 'failure' as const;
  });
  const after = readConditions();

  const { tallies, series } = session;
  const { seed, expectedExitCodes } = settings;
  const reference = referenceOf(tallies);
  const machine = thisMachine();
  const report: BenchReport = {
    results: tallies.map((tally) => toCommandReport(tally, reference)),
    schemaVersion: BENCH_SCHEMA_VERSION,
    startedAt,
    seed,
    stoppedBy,
    machine,
    warnings: [
      ...runWarnings(series, settings),
      ...conditionWarnings(before, after),
      ...(baseline ? baselineWarnings(tallies, baseline, machine) : []),
    ],
    ...(thresholds && { gate: applyGate(tallies, { thresholds, baseline, expectedExitCodes }, !error) }),
  };
  return { report, error };
}
