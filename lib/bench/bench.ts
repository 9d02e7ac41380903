import type { BenchReport } from '../metrics/bench-report.js';
import type { BenchOptions, CommandInput } from './options.js';

/**
 * Runs each command many times, each time in a fresh container, and compares them. If a run or a hook fails, or
 * `signal` aborts, it rejects with an error whose `result` has the runs so far. A failed gate does not reject:
 * see `gate.passed`.
 */
export async function bench(
  commands: readonly CommandInput[],
  options: BenchOptions = {},
): Promise<BenchReport> {
  const { conductBenchmark } = await import('./conduct.js');
  const { report, error } = await conductBenchmark(commands, options);
  if (error) throw Object.assign(error, { result: report });
  return report;
}
