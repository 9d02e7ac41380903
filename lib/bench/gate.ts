import type { MetricKey } from '../metrics/bench-metrics.js';
import type { BenchReport, BenchWarning, GateCheck } from '../metrics/bench-report.js';
import type { Baseline, BaselineCommand } from './baseline.js';
import { type CommandRuns, type Corrected, isNearShell } from './command-runs.js';
import { compare, estimateAgainst } from './comparisons.js';
import { differencesBetween } from './machine.js';
import { FEWEST_RUNS, verdictOf } from './statistics/compare.js';
import type { Thresholds } from './thresholds.js';

export interface GateSetup {
  readonly thresholds: Thresholds;
  readonly baseline?: Baseline;
  readonly expectedExitCodes: readonly number[];
}

/** What a command is held against. */
interface Yardstick {
  readonly runs: BaselineCommand['runs'];
  estimateOf(key: MetricKey): Corrected | undefined;
}

const STATUS = {
  higher: 'worse',
  lower: 'within',
  'no-difference-detected': 'inconclusive',
  'too-few-runs': 'unmeasured',
} as const;

/** By name and parameters. Commands that share both are matched in order. */
function matchBaseline(
  tallies: readonly CommandRuns[],
  { commands }: Baseline,
): Map<CommandRuns, BaselineCommand> {
  const identity = (name: string, parameters = {}) =>
    JSON.stringify([name, Object.entries(parameters).sort()]);
  const unmatched = new Map<string, BaselineCommand[]>();
  for (const command of commands) {
    const key = identity(command.command, command.parameters);
    unmatched.set(key, [...(unmatched.get(key) ?? []), command]);
  }
  return new Map(
    tallies.flatMap((tally) => {
      const match = unmatched.get(identity(tally.job.name, tally.job.parameters))?.shift();
      return match ? [[tally, match] as const] : [];
    }),
  );
}

/** A command that fails is often quick, so a run that went wrong leaves nothing to judge. */
function whyUnsound(runs: Yardstick['runs'], { expectedExitCodes }: GateSetup): string | undefined {
  const bad = runs.filter(
    ({ outcome, exitCode }) =>
      outcome !== 'ok' && !(outcome === 'failed' && expectedExitCodes.includes(exitCode ?? -1)),
  );
  if (bad.length === 0) return undefined;
  return `${bad.length} of ${runs.length} runs failed or hit a limit (list expected exit codes, as in --ignore-failure=1)`;
}

function judge(
  tally: CommandRuns,
  yardstick: Yardstick,
  metric: MetricKey,
  threshold: number,
  against: string,
) {
  const [after, before] = [tally.estimateOf(metric), yardstick.estimateOf(metric)];
  if (!after)
    return `it was not measured${tally.unavailable[metric] ? `: ${tally.unavailable[metric]}` : ''}`;
  if (after.count < tally.runs.length)
    return `it was measured in only ${after.count} of ${tally.runs.length} runs`;
  if (!before) return `the ${against} has no figure for it`;
  if (isNearShell(after) && isNearShell(before))
    return "it is too small to tell from the shell's start-up: use -N";
  const status = STATUS[verdictOf(after, before, 1 + threshold)];
  if (status === 'unmeasured') return `it needs ${FEWEST_RUNS} runs on each side`;
  const isExact = after.value === before.value && after.standardError + before.standardError === 0;
  const { ratio } = compare(after, before);
  return {
    status: isExact ? 'within' : status,
    before: Math.max(before.value, 0),
    after: Math.max(after.value, 0),
    ...(ratio && { ratio }),
  };
}

/** Whatever cannot be judged fails. */
export function applyGate(
  tallies: readonly CommandRuns[],
  setup: GateSetup,
  isComplete: boolean,
): BenchReport['gate'] {
  const { baseline, thresholds } = setup;
  const against = baseline ? 'baseline' : 'reference';
  const matches = baseline && matchBaseline(tallies, baseline);
  const reference = baseline ? undefined : tallies.find(({ job }) => job.isReference);
  const yardstickOf = (tally: CommandRuns): Yardstick | undefined => {
    if (reference)
      return { runs: reference.runs, estimateOf: (key) => estimateAgainst(tally, reference, key) };
    const match = matches?.get(tally);
    return match && { runs: match.runs, estimateOf: (key) => match.estimates[key] };
  };
  const check = (tally: CommandRuns, metric: MetricKey, threshold: number) => {
    const yardstick = yardstickOf(tally);
    if (!isComplete) return 'the benchmark did not finish';
    if (!yardstick) return 'the baseline has no command of this name and parameters: save a new one';
    const theirFault = whyUnsound(yardstick.runs, setup);
    const fault = whyUnsound(tally.runs, setup) ?? (theirFault && `in the ${against}, ${theirFault}`);
    return fault ?? judge(tally, yardstick, metric, threshold, against);
  };
  const checks = tallies
    .filter((tally) => tally !== reference)
    .flatMap((tally) =>
      [...thresholds].map(([metric, threshold]): GateCheck => {
        const found = check(tally, metric, threshold);
        const verdict = typeof found === 'string' ? { status: 'unmeasured' as const, reason: found } : found;
        return { label: tally.job.label, metric, threshold, ...verdict };
      }),
    );
  return {
    passed: checks.every(({ status }) => status === 'within' || status === 'inconclusive'),
    against,
    checks,
  };
}

export function* baselineWarnings(
  tallies: readonly CommandRuns[],
  baseline: Baseline,
  machine: BenchReport['machine'],
): Generator<BenchWarning> {
  const differences = baseline.machine && differencesBetween(baseline.machine, machine);
  if (!differences) {
    const message =
      'The baseline is from hyperfine, which does not record the machine. It may be of another kind.';
    yield { code: 'baseline-machine', message };
  } else if (differences.length > 0) {
    yield {
      code: 'baseline-machine',
      message: `The baseline is from another kind of machine: ${differences.join('; ')}.`,
    };
  }
  const matches = matchBaseline(tallies, baseline);
  const changes = [...matches].flatMap(([{ method }, then]) =>
    Object.entries(then.method ?? {}).flatMap(([part, old]) =>
      (method[part] ?? old) === old ? [] : `${part} by ${old} then, by ${method[part]} now`,
    ),
  );
  if (changes.length > 0)
    yield {
      code: 'baseline-method',
      message: `The baseline was measured differently: ${[...new Set(changes)].join('; ')}.`,
    };
  const used = new Set(matches.values());
  const unused = baseline.commands
    .filter((command) => !used.has(command))
    .map(({ command }) => `"${command}"`);
  if (unused.length > 0)
    yield { code: 'baseline-unused', message: `In the baseline but not run: ${unused.join(', ')}.` };
}
