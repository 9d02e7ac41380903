import { definedOnly } from '../common/objects.js';
import { signalNumber } from '../common/signals.js';
import type { RunResult } from '../containers/run-result.js';
import { BENCH_METRICS, type MetricKey } from '../metrics/bench-metrics.js';
import type { BenchRun } from '../metrics/bench-report.js';
import type { Job } from './plan.js';
import { sum } from './statistics/describe.js';
import { type Estimate, estimate, subtract } from './statistics/estimate.js';

/** As in hyperfine, only times are corrected for the shell. */
const SHELL_CORRECTED: readonly MetricKey[] = ['wallSeconds', 'cpuSeconds', 'userSeconds', 'systemSeconds'];

export function verdictOnRun({
  exitCode,
  signal,
  limitation,
}: RunResult): Pick<BenchRun, 'outcome' | 'exitCode'> {
  return {
    outcome: limitation ?? (exitCode === 0 ? 'ok' : 'failed'),
    exitCode: signal ? 128 + signalNumber(signal) : exitCode,
  };
}

/** Part of the sum would pass for the whole. */
function gpuEnergyOf(gpu: RunResult['gpu']): number | undefined {
  const joules = gpu?.devices.flatMap(({ energyJoules }) => energyJoules ?? []) ?? [];
  return joules.length > 0 && joules.length === gpu?.devices.length ? sum(joules) : undefined;
}

function valuesOf({ wallSeconds, cpu, memory, io, gpu, perf }: RunResult): BenchRun['values'] {
  const values: BenchRun['values'] = {
    wallSeconds,
    cpuSeconds: cpu && cpu.userSeconds + cpu.systemSeconds,
    userSeconds: cpu?.userSeconds,
    systemSeconds: cpu?.systemSeconds,
    peakBytes: memory?.peakBytes,
    peakRssBytes: memory?.peakRssBytes,
    readBytes: io?.readBytes,
    writeBytes: io?.writeBytes,
    gpuEnergyJoules: gpuEnergyOf(gpu),
  };
  for (const [event, { value }] of Object.entries(perf)) values[`perf.${event}`] = value;
  return definedOnly(values);
}

/** An estimate from which the shell's start-up may have been `subtracted`. */
export type Corrected = Estimate & { readonly subtracted?: number };

/** What is left after the correction is mostly noise, if it is small beside the correction. */
export function isNearShell({ value, subtracted }: Pick<Corrected, 'value' | 'subtracted'>): boolean {
  return subtracted !== undefined && value < subtracted / 2;
}

/** The runs of one command, and the little that is kept of their full results. */
export class CommandRuns {
  readonly runs: BenchRun[] = [];
  readonly units = new Map<MetricKey, string>(BENCH_METRICS.map(({ key, unit }) => [key, unit]));
  readonly method: Record<string, string> = {};
  readonly unavailable: Record<string, string> = {};
  readonly warnings = new Set<string>();
  readonly multiplexed = new Set<string>();
  throttledRuns = 0;
  runsWithLeftovers = 0;
  runsSharingGpu = 0;

  constructor(
    readonly job: Job,
    readonly series: number,
    /** The runs of its shell alone, in the same rounds. */
    readonly shell?: CommandRuns,
  ) {}

  add(result: RunResult, place: Pick<BenchRun, 'round' | 'startSeconds' | 'counted'>): void {
    this.runs.push({ ...place, ...verdictOnRun(result), values: valuesOf(result) });
    Object.assign(this.method, result.method);
    Object.assign(this.unavailable, result.unavailable);
    // A warning may name its run's cgroup, and then no two are alike.
    for (const warning of result.warnings) if (this.warnings.size < 5) this.warnings.add(warning);
    for (const [event, { unit, coverage }] of Object.entries(result.perf)) {
      this.units.set(`perf.${event}`, unit);
      if (coverage < 0.9995) this.multiplexed.add(event);
    }
    if (result.cpu?.throttledPeriods) this.throttledRuns++;
    if (result.leftoverProcesses > 0) this.runsWithLeftovers++;
    if (result.gpu?.devices.some(({ shared }) => shared)) this.runsSharingGpu++;
  }

  /** Those of the runs that count, as measured. */
  valuesOf(key: MetricKey): number[] {
    return this.runs.flatMap(({ counted, values }) => (counted ? (values[key] ?? []) : []));
  }

  estimateOf(key: MetricKey): Corrected | undefined {
    const byRound: number[] = [];
    for (const { round, counted, values } of this.runs) {
      const value = values[key];
      if (counted && value !== undefined) byRound[round] = value;
    }
    const total = estimate(byRound);
    const shell = SHELL_CORRECTED.includes(key) ? this.shell?.estimateOf(key) : undefined;
    return total && shell ? { ...subtract(total, shell), subtracted: shell.value } : total;
  }
}
