import type { MetricKey } from '../metrics/bench-metrics.js';
import type { CommandReport, MetricSummary } from '../metrics/bench-report.js';
import type { CommandRuns } from './command-runs.js';
import { compare, estimateAgainst, hitALimit } from './comparisons.js';
import { describe, sum } from './statistics/describe.js';

const lessShell = (values: readonly number[], subtracted = 0) =>
  values.map((value) => Math.max(value - subtracted, 0));

/** The kernel books a short run as all user or all system time, so a floor under each run would inflate both. */
function meanLessShell(tally: CommandRuns, key: MetricKey): number | null {
  const [own, shell = []] = [tally.valuesOf(key), tally.shell?.valuesOf(key)];
  if (own.length === 0) return null;
  return Math.max(sum(own) / own.length - sum(shell) / Math.max(shell.length, 1), 0);
}

function summarize(
  tally: CommandRuns,
  key: MetricKey,
  unit: string,
  reference?: CommandRuns,
): MetricSummary | undefined {
  const own = tally.estimateOf(key);
  if (!own) return undefined;
  const { value, count, standardError, subtracted } = own;
  const isComparable = reference && reference !== tally && !hitALimit(tally) && !hitALimit(reference);
  const theirs = isComparable ? estimateAgainst(tally, reference, key) : undefined;
  return {
    unit,
    ...describe(lessShell(tally.valuesOf(key), subtracted)),
    trimmedMean: Math.max(value, 0),
    standardError: count > 1 ? standardError : null,
    ...(subtracted !== undefined && { subtracted }),
    ...(theirs && { versusReference: compare(own, theirs) }),
  };
}

export function toCommandReport(tally: CommandRuns, reference: CommandRuns | undefined): CommandReport {
  const { job, series, runs, method, unavailable } = tally;
  const metrics: CommandReport['metrics'] = {};
  for (const [key, unit] of tally.units) {
    const summary = summarize(tally, key, unit, reference);
    if (summary) metrics[key] = summary;
  }
  const wall = metrics.wallSeconds;
  const timed = runs.filter(({ counted, values }) => counted && values.wallSeconds !== undefined);
  const memory = timed.flatMap(({ values }) => values.peakRssBytes ?? []);
  return {
    command: job.name,
    mean: wall?.mean ?? null,
    stddev: wall?.stddev ?? null,
    median: wall?.median ?? null,
    user: meanLessShell(tally, 'userSeconds'),
    system: meanLessShell(tally, 'systemSeconds'),
    min: wall?.min ?? null,
    max: wall?.max ?? null,
    times: lessShell(tally.valuesOf('wallSeconds'), wall?.subtracted),
    ...(memory.length === timed.length && { memory_usage_byte: memory }),
    exit_codes: timed.map(({ exitCode }) => exitCode),
    ...(Object.keys(job.parameters).length > 0 && { parameters: job.parameters }),
    label: job.label,
    argv: job.argv,
    series,
    isReference: tally === reference,
    metrics,
    method,
    unavailable,
    runs,
  };
}
