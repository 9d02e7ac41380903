import { describeFailures } from '../metrics/bench-format.js';
import type { BenchWarning } from '../metrics/bench-report.js';
import { formatSeconds } from '../metrics/format.js';
import { type CommandRuns, isNearShell } from './command-runs.js';
import { hitALimit, precisionOf } from './comparisons.js';
import type { BenchSettings } from './settings.js';
import { describe } from './statistics/describe.js';

function* coldFirstRun(tally: CommandRuns): Generator<BenchWarning> {
  const [first = 0, ...rest] = tally.valuesOf('wallSeconds');
  if (rest.length < 4) return;
  const { median, max, lowerQuartile, upperQuartile } = describe(rest);
  if (first <= Math.max(max, 1.5 * median, median + 10 * (upperQuartile - lowerQuartile))) return;
  const message = `The first run took ${formatSeconds(first)} and the others about ${formatSeconds(median)}. Fill caches with --warmup, or empty them with --prepare.`;
  yield { code: 'cold-first-run', message };
}

function* aboutCommand(tally: CommandRuns): Generator<BenchWarning> {
  const { runs, throttledRuns, runsWithLeftovers, runsSharingGpu, multiplexed } = tally;
  const some = (count: number) => `${count} of ${runs.length} runs`;
  for (const failures of describeFailures(runs)) yield { code: 'failed-runs', message: `${failures}.` };
  if (hitALimit(tally) && runs.some(({ counted }) => counted)) {
    const message = 'The runs within its limits would flatter it, so it is compared with no other command.';
    yield { code: 'failed-runs', message };
  }
  yield* coldFirstRun(tally);
  const wall = tally.estimateOf('wallSeconds');
  if (wall && isNearShell(wall)) {
    const message = `Too quick to tell from the shell's start-up (${formatSeconds(wall.subtracted ?? 0)}), so its times get no ratio. Use -N.`;
    yield { code: 'near-shell-start-up', message };
  }
  if (throttledRuns > 0)
    yield {
      code: 'throttled',
      message: `The CPU limit paused ${some(throttledRuns)}, and wall time includes that.`,
    };
  if (runsWithLeftovers > 0) {
    const message = `${some(runsWithLeftovers)} left processes behind. They were counted until the command ended, then killed.`;
    yield { code: 'leftover-processes', message };
  }
  if (runsSharingGpu > 0) {
    const message = `Other processes used the GPU in ${some(runsSharingGpu)}, and its energy includes theirs.`;
    yield { code: 'gpu-shared', message };
  }
  if (multiplexed.size > 0) {
    const message = `${[...multiplexed].join(', ')}: counted part of the time and scaled up. Ask for fewer --events.`;
    yield { code: 'multiplexed', message };
  }
}

export function* runWarnings(
  series: readonly (readonly CommandRuns[])[],
  settings: BenchSettings,
): Generator<BenchWarning> {
  const tallies = series.flat();
  for (const tally of tallies)
    for (const warning of aboutCommand(tally)) yield { ...warning, label: tally.job.label };
  for (const message of new Set(tallies.flatMap(({ warnings }) => [...warnings])))
    yield { code: 'run', message };
  if (series.length > 1) {
    const cause = settings.interleave ? 'Their setup or cleanup differs, so commands' : 'Commands';
    const message = `${cause} ran one after another. A change in the machine's speed can pass for a difference between them.`;
    yield { code: 'not-interleaved', message };
  }
  if (settings.precision === undefined) return;
  const reached = series.reduce((worst, one) => Math.max(worst, precisionOf(one, series.length === 1)), 0);
  if (reached <= settings.precision) return;
  const percent = (share: number) => `±${Number((share * 100).toPrecision(2))}%`;
  const got = Number.isFinite(reached) ? `: it is ${percent(reached)}` : '';
  const message = `A precision of ${percent(settings.precision)} was not reached${got}. Raise --time-budget or --max-runs.`;
  yield { code: 'precision-not-reached', message };
}
