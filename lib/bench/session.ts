import { IsometerError } from '../common/errors.js';
import type { RunResult } from '../containers/run-result.js';
import type { BenchReport } from '../metrics/bench-report.js';
import { CommandRuns, verdictOnRun } from './command-runs.js';
import { precisionOf } from './comparisons.js';
import { runHook } from './hooks.js';
import type { BenchOptions, BenchProgress } from './options.js';
import { groupIntoSeries, type Job } from './plan.js';
import type { BenchSettings } from './settings.js';
import { seededRandom, shuffled } from './shuffle.js';
import { StoppingRule } from './stopping.js';
import { timedRun } from './timed-run.js';

/** Where the number of rounds is known, the shell alone is timed in about this many, evenly spread. */
const SHELL_RUNS = 100;

const secondsNow = () => performance.now() / 1000;

/** Limits, a user or an environment change how long a shell takes to start, so only like commands share one. */
function talliesOf(jobs: readonly Job[], series: number): CommandRuns[] {
  const shells = new Map<string, CommandRuns>();
  const shellOf = (job: Job, argv: string[]) => {
    const key = JSON.stringify([job.runOptions, job.env]);
    const idle = { ...job, label: 'the shell', argv, hooks: {}, input: 'null', output: 'null' };
    if (!shells.has(key)) shells.set(key, new CommandRuns(idle, series));
    return shells.get(key);
  };
  return jobs.map((job) => new CommandRuns(job, series, job.idleShell && shellOf(job, job.idleShell)));
}

function failureOf({ label }: Job, { exitCode, signal, limitation, message }: RunResult): IsometerError {
  const ending = signal ? `was killed by ${signal}` : `exited with ${exitCode}`;
  const text = limitation
    ? `hit a limit (${message?.split('\n')[0]}). Raise it, or carry on without such runs with --ignore-failure.`
    : `${ending}. --show-output shows what it printed, and --ignore-failure times it all the same.`;
  return new IsometerError('BENCHMARK_FAILED', `"${label}" ${text}`);
}

/** `cleanup` runs however `work` ends, and the first failure is the one that is reported. */
async function followedBy<Value>(work: () => Promise<Value>, cleanup: () => Promise<void>): Promise<Value> {
  const [outcome] = await Promise.allSettled([work()]);
  const [tidying] = await Promise.allSettled([cleanup()]);
  if (outcome.status === 'rejected') throw outcome.reason;
  if (tidying.status === 'rejected') throw tidying.reason;
  return outcome.value;
}

/** Makes the runs: series after series, each in rounds that run every command once, in a random order. */
export class Session {
  /** In the order of the jobs. */
  readonly tallies: readonly CommandRuns[];
  readonly series: readonly (readonly CommandRuns[])[];
  readonly #settings: BenchSettings;
  readonly #observers: Pick<BenchOptions, 'onProgress' | 'signal'>;
  readonly #random: () => number;
  readonly #started = secondsNow();
  #commandsDone = 0;
  #runs = 0;

  constructor(
    jobs: readonly Job[],
    settings: BenchSettings,
    observers: Pick<BenchOptions, 'onProgress' | 'signal'>,
  ) {
    this.series = groupIntoSeries(jobs, settings.interleave).map(talliesOf);
    const byJob = new Map(this.series.flat().map((tally) => [tally.job, tally]));
    this.tallies = jobs.flatMap((job) => byJob.get(job) ?? []);
    this.#settings = settings;
    this.#observers = observers;
    this.#random = seededRandom(settings.seed);
  }

  /** If it rejects, `tallies` still has the runs that were made. */
  async run(): Promise<BenchReport['stoppedBy']> {
    let stoppedBy: BenchReport['stoppedBy'] | undefined;
    for (const series of this.series) {
      const reason = await this.#runSeries(series);
      // Precision was reached only if every series reached it.
      if (stoppedBy === undefined || reason !== 'precision') stoppedBy = reason;
    }
    return stoppedBy ?? 'runs';
  }

  async #runSeries(series: readonly CommandRuns[]) {
    const [{ job }] = series as [CommandRuns];
    this.#observers.signal?.throwIfAborted();
    this.#report('setup');
    await runHook(job, 'setup', undefined, this.#observers.signal);
    const work = async () => {
      await this.#warmUp(series);
      const reason = await this.#measure(series);
      this.#commandsDone += series.length;
      this.#report('cleanup');
      return reason;
    };
    return followedBy(work, () => runHook(job, 'cleanup'));
  }

  async #warmUp(series: readonly CommandRuns[]): Promise<void> {
    for (let round = 0; round < this.#settings.warmup; round++) {
      this.#report('warmup');
      for (const { job } of series) await this.#runOnce(job, `warmup-${round}`);
    }
  }

  async #measure(series: readonly CommandRuns[]) {
    const { minRuns, maxRuns, precision, budgetSeconds, secondsPerCommand } = this.#settings;
    const seconds =
      series.length * (budgetSeconds === undefined ? secondsPerCommand : budgetSeconds / this.tallies.length);
    const rule = new StoppingRule({ minRuns, maxRuns, precision, seconds }, () =>
      precisionOf(series, this.series.length === 1),
    );
    const shells = new Set(series.flatMap(({ shell }) => shell ?? []));
    const shellStride = Math.max(Math.floor(minRuns / SHELL_RUNS), 1);
    const started = secondsNow();
    this.#report('measuring');
    for (let round = 0; ; round++) {
      const order = shuffled(round % shellStride === 0 ? [...series, ...shells] : series, this.#random);
      for (const [position, tally] of order.entries()) {
        await this.#record(tally, round);
        if (!shells.has(tally)) this.#runs++;
        const elapsed = secondsNow() - started;
        const share = rule.shareDone(round + (position + 1) / order.length, elapsed);
        this.#report('measuring', share * series.length, elapsed);
      }
      const reason = rule.reasonToStop(round + 1, secondsNow() - started);
      if (reason) return reason;
    }
  }

  #record(tally: CommandRuns, round: number): Promise<void> {
    const startSeconds = secondsNow() - this.#started;
    return this.#runOnce(tally.job, `${round}`, (result, mayGoOn) =>
      // A run that a limit cut short says nothing of how long the command takes.
      tally.add(result, { round, startSeconds, counted: mayGoOn && result.limitation === null }),
    );
  }

  async #runOnce(
    job: Job,
    iteration: string,
    keep?: (result: RunResult, mayGoOn: boolean) => void,
  ): Promise<void> {
    const { signal } = this.#observers;
    const { ignoresAnyFailure, expectedExitCodes } = this.#settings;
    signal?.throwIfAborted();
    await runHook(job, 'prepare', iteration, signal);
    const work = async () => {
      const result = await timedRun(job, iteration, signal);
      const { outcome, exitCode } = verdictOnRun(result);
      const expected = outcome === 'failed' && exitCode !== null && expectedExitCodes.includes(exitCode);
      const mayGoOn = outcome === 'ok' || expected || ignoresAnyFailure;
      keep?.(result, mayGoOn);
      if (!mayGoOn) throw failureOf(job, result);
    };
    await followedBy(work, () => runHook(job, 'conclude', iteration));
  }

  /** `commandsWorth` is the work done in this series, which took `seconds`. */
  #report(phase: BenchProgress['phase'], commandsWorth = 0, seconds = 0): void {
    const done = this.#commandsDone + commandsWorth;
    this.#observers.onProgress?.({
      phase,
      runs: this.#runs,
      shareDone: done / this.tallies.length,
      remainingSeconds:
        commandsWorth > 0 ? ((this.tallies.length - done) * seconds) / commandsWorth : undefined,
    });
  }
}
