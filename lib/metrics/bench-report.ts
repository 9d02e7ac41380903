// What bench() returns and --export-json stores. docs/bench.md describes it, and every version has a fixture.
import type { MetricKey } from './bench-metrics.js';

export const BENCH_SCHEMA_VERSION = 1;

export interface BenchRun {
  /** Runs of one round and series were made side by side. */
  round: number;
  /** Since the benchmark began. */
  startSeconds: number;
  /** `ok`, `failed` (a non-zero status or a signal), or the limit that it hit. */
  outcome: 'ok' | 'failed' | 'memory' | 'pids' | 'timeout' | 'cpu-time';
  /** As a shell gives it: 128+n for signal n. */
  exitCode: number | null;
  /** Whether it is in the statistics. */
  counted: boolean;
  /** As measured, with the shell's start-up in them. */
  values: Partial<Record<MetricKey, number>>;
}

export interface Ratio {
  value: number;
  /** The 95% confidence interval. */
  low: number;
  high: number;
}

export interface Comparison {
  verdict: 'higher' | 'lower' | 'no-difference-detected' | 'too-few-runs';
  /** Absent if the values are too near zero to divide. */
  ratio?: Ratio;
}

export interface MetricSummary {
  unit: string;
  count: number;
  median: number;
  lowerQuartile: number;
  upperQuartile: number;
  mean: number;
  stddev: number | null;
  min: number;
  max: number;
  /** Runs more than 1.5 interquartile ranges outside the quartiles. */
  outliers: number;
  /** The mean of the middle 60% of runs. Ratios and gates compare this. */
  trimmedMean: number;
  /** Of `trimmedMean`, allowing for drift among the runs. */
  standardError: number | null;
  /** The shell's start-up, which was subtracted from the figures above. */
  subtracted?: number;
  versusReference?: Comparison;
}

/** The fields down to `parameters` are hyperfine's. Its times are in seconds, and null if no run counted. */
export interface CommandReport {
  command: string;
  mean: number | null;
  stddev: number | null;
  median: number | null;
  user: number | null;
  system: number | null;
  min: number | null;
  max: number | null;
  times: number[];
  memory_usage_byte?: number[];
  exit_codes: (number | null)[];
  parameters?: Record<string, string>;
  /** `command`, made unique. */
  label: string;
  /** What was executed, shell included. */
  argv: string[];
  /** Commands of one series were interleaved. */
  series: number;
  isReference: boolean;
  metrics: Partial<Record<MetricKey, MetricSummary>>;
  method: Record<string, string>;
  unavailable: Record<string, string>;
  runs: BenchRun[];
}

export interface BenchWarning {
  code:
    | 'baseline-machine'
    | 'baseline-method'
    | 'baseline-unused'
    | 'cold-first-run'
    | 'failed-runs'
    | 'governor'
    | 'gpu-shared'
    | 'leftover-processes'
    | 'multiplexed'
    | 'near-shell-start-up'
    | 'not-interleaved'
    | 'other-load'
    | 'precision-not-reached'
    | 'run'
    | 'steal-time'
    | 'throttled';
  message: string;
  /** The command that it is about, if it is about one. */
  label?: string;
}

export interface GateCheck {
  label: string;
  metric: MetricKey;
  /** 0.05 allows 5% more. */
  threshold: number;
  /** `worse` and `unmeasured` fail the gate. `inconclusive` has the threshold inside its interval. */
  status: 'within' | 'inconclusive' | 'worse' | 'unmeasured';
  /** Why it is `unmeasured`. */
  reason?: string;
  /** Trimmed means. */
  before?: number;
  after?: number;
  ratio?: Ratio;
}

export interface Machine {
  architecture: string;
  cpuModel: string;
  cpuCount: number;
  memoryBytes: number;
  kernel: string;
}

export interface BenchReport {
  results: CommandReport[];
  schemaVersion: typeof BENCH_SCHEMA_VERSION;
  /** ISO 8601. */
  startedAt: string;
  /** Gives the same order of runs again. */
  seed: number;
  stoppedBy: 'runs' | 'time' | 'precision' | 'failure' | 'interrupt';
  machine: Machine;
  warnings: BenchWarning[];
  gate?: { passed: boolean; against: 'baseline' | 'reference'; checks: GateCheck[] };
}
