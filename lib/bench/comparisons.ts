import type { MetricKey } from '../metrics/bench-metrics.js';
import type { BenchRun, Comparison } from '../metrics/bench-report.js';
import { type CommandRuns, type Corrected, isNearShell } from './command-runs.js';
import { ownPrecision, ratioOf, ratioPrecision, verdictOf } from './statistics/compare.js';
import { unpaired } from './statistics/estimate.js';

/** A limit takes out the slowest or the largest runs, so those that are left flatter the command. */
export const hitALimit = ({ runs }: { runs: readonly BenchRun[] }) =>
  runs.some(({ outcome }) => outcome !== 'ok' && outcome !== 'failed');

/** The one that was named, or else the fastest, preferring those that ran well and can be divided by. */
export function referenceOf(tallies: readonly CommandRuns[]): CommandRuns | undefined {
  const named = tallies.find(({ job }) => job.isReference);
  if (named || tallies.length < 2) return named;
  const ranked = tallies.flatMap((tally) => {
    const wall = tally.estimateOf('wallSeconds');
    if (!wall) return [];
    const flaws = 2 * Number(tally.runs.some(({ outcome }) => outcome !== 'ok')) + Number(isNearShell(wall));
    return { tally, seconds: wall.value, flaws };
  });
  return ranked.sort((left, right) => left.flaws - right.flaws || left.seconds - right.seconds)[0]?.tally;
}

/** The estimate of `reference`, paired with those of `subject` only if they shared their rounds. */
export function estimateAgainst(
  subject: CommandRuns,
  reference: CommandRuns,
  key: MetricKey,
): Corrected | undefined {
  const theirs = reference.estimateOf(key);
  if (!theirs || subject.series === reference.series) return theirs;
  return { ...unpaired(theirs), subtracted: theirs.subtracted };
}

export function compare(subject: Corrected, reference: Corrected): Comparison {
  const verdict = verdictOf(subject, reference);
  const ratio = isNearShell(subject) || isNearShell(reference) ? undefined : ratioOf(subject, reference);
  return ratio ? { verdict, ratio } : { verdict };
}

/** The least precise of the wall-time figures that a series gives. `isAlone` if there is no other series. */
export function precisionOf(series: readonly CommandRuns[], isAlone: boolean): number {
  const reference = isAlone ? referenceOf(series)?.estimateOf('wallSeconds') : undefined;
  return series.reduce((worst, tally) => {
    const own = tally.estimateOf('wallSeconds');
    if (!own) return worst;
    if (reference) return Math.max(worst, ratioPrecision(own, reference));
    // The errors of two series add up in their ratio.
    return Math.max(worst, ownPrecision(own) * (isAlone ? 1 : Math.SQRT2));
  }, 0);
}
