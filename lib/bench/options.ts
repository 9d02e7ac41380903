import type { RunOptions } from '../containers/run.js';
import type { WorkloadOptions } from '../containers/workload-spec.js';
import type { BenchReport } from '../metrics/bench-report.js';
import type { Duration } from '../metrics/units.js';

/** A number such as 0.05, or text such as `'5%'`. */
export type Share = number | string;

type Scalar = string | number;
/** One value, a list, or every step of a range. */
export type ParameterValues = Scalar | readonly Scalar[] | { from: Scalar; to: Scalar; step?: Scalar };

/** These may be given for all commands, or for one. */
export interface CommandOptions extends WorkloadOptions {
  /** Each combination of values is benchmarked, with `{name}` replaced in commands, names and hooks. */
  parameters?: Readonly<Record<string, ParameterValues>>;
  /** Runs before the first run, and `cleanup` after the last. Commands that differ in them are not interleaved. */
  setup?: string;
  cleanup?: string;
  /** Runs before each run, and `conclude` after it. */
  prepare?: string;
  conclude?: string;
  /** A file for standard input, or `'null'`, the default. */
  input?: string;
  /** Where standard output goes: `'null'` (the default), `'pipe'`, `'inherit'` or a file. */
  output?: string;
}

export interface BenchCommand extends CommandOptions {
  /** A line for the shell, or a program and its arguments, which need none. */
  command: string | readonly string[];
  name?: string;
}

export type CommandInput = BenchCommand | BenchCommand['command'];

export interface BenchProgress {
  phase: 'setup' | 'warmup' | 'measuring' | 'cleanup';
  /** Timed runs so far, of all commands. */
  runs: number;
  /** From 0 to 1. */
  shareDone: number;
  remainingSeconds?: number;
}

export interface BenchOptions extends CommandOptions, Pick<RunOptions, 'cgroup' | 'cgroupRoot' | 'gpu'> {
  /** One more command, which the others are compared with. By default that is the fastest of them. */
  reference?: CommandInput;
  /** As in `'bash --norc'`; `'none'` splits lines into words and runs them directly. `'sh'` by default. */
  shell?: string;
  warmup?: Scalar;
  /** Exactly this many of each command. */
  runs?: Scalar;
  minRuns?: Scalar;
  maxRuns?: Scalar;
  /** For each command. 3 s by default. */
  minTime?: Duration;
  /** Run until wall time, or its ratio, is known to within this much either way. */
  precision?: Share;
  /** Run for this long in all, or until `precision` is reached, for which it is 60 s by default. */
  timeBudget?: Duration;
  order?: 'interleaved' | 'sequential';
  seed?: Scalar;
  /** Carry on after any failure, or after these exit codes. */
  ignoreFailure?: boolean | readonly Scalar[];
  /** An earlier report, or the path of its JSON or of hyperfine's. */
  baseline?: string | BenchReport;
  /** How much worse than the baseline, or else the reference, each metric may be: `{ wall: '5%' }`. */
  gate?: Readonly<Record<string, Share>>;
  /** Called between runs, never during one. */
  onProgress?: (progress: BenchProgress) => void;
  /** Ends the benchmark. `bench` then rejects with an AbortError whose `result` has the runs so far. */
  signal?: AbortSignal;
}
