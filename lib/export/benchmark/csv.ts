import type { BenchReport } from '../../metrics/bench-report.js';
import { csvLine } from '../csv.js';

const TIMES = ['mean', 'stddev', 'median', 'user', 'system', 'min', 'max'] as const;

/** hyperfine's columns. If any run went wrong, two more at the end say so. */
export function benchmarkCsv({ results }: BenchReport): string {
  const parameters = [...new Set(results.flatMap((result) => Object.keys(result.parameters ?? {})))].sort();
  const anyFailed = results.some(({ runs }) => runs.some(({ outcome }) => outcome !== 'ok'));
  const header = ['command', ...TIMES, ...parameters.map((name) => `parameter_${name}`)];
  if (anyFailed) header.push('failed_runs_included', 'failed_runs_left_out');
  const rows = results.map((result) => {
    const failed = result.runs.filter(({ outcome }) => outcome !== 'ok');
    const included = failed.filter(({ counted }) => counted).length;
    const values = new Map(Object.entries(result.parameters ?? {}));
    return [
      result.command,
      // hyperfine writes 0 for the deviation of one run.
      ...TIMES.map((name) => result[name] ?? (name === 'stddev' && result.mean !== null ? 0 : null)),
      ...parameters.map((name) => asNumberIfNegative(values.get(name))),
      ...(anyFailed ? [included, failed.length - included] : []),
    ];
  });
  return [header, ...rows].map(csvLine).join('');
}

/** As text, -1 would be escaped like a formula. */
function asNumberIfNegative(value: string | undefined) {
  return value !== undefined && /^-\d+(\.\d+)?$/.test(value) ? Number(value) : value;
}
