// Words and figures that the terminal, Markdown and the HTML page share.
import { printable } from '../common/text.js';
import { metricTitle } from './bench-metrics.js';
import type { BenchRun, BenchWarning, Comparison, GateCheck, Ratio } from './bench-report.js';
import { formatBytes, formatCount } from './format.js';

export const TIME_UNITS = {
  microsecond: { symbol: 'µs', seconds: 1e-6 },
  millisecond: { symbol: 'ms', seconds: 1e-3 },
  second: { symbol: 's', seconds: 1 },
} as const;

export type TimeUnit = keyof typeof TIME_UNITS;

export function timeUnitFor(seconds: number): TimeUnit {
  if (seconds < 1e-3) return 'microsecond';
  return seconds < 1 ? 'millisecond' : 'second';
}

/** Formats values of one metric alike, in a unit that suits `typical`. */
export function formatterFor(unit: string, typical: number, timeUnit?: TimeUnit): (value: number) => string {
  if (unit === 'bytes') return formatBytes;
  if (unit === 'count') return formatCount;
  if (unit !== 'seconds' && unit !== 'ms')
    return (value) => `${value.toFixed(2)} ${unit === 'joules' ? 'J' : unit}`;
  const toSeconds = unit === 'ms' ? 1e-3 : 1;
  const { symbol, seconds } = TIME_UNITS[timeUnit ?? timeUnitFor(typical * toSeconds)];
  const scale = toSeconds / seconds;
  const places = typical > 0 ? Math.min(Math.max(3 - Math.floor(Math.log10(typical * scale)), 0), 6) : 0;
  return (value) => `${(value * scale).toFixed(symbol === 'µs' ? 0 : places)} ${symbol}`;
}

/** With a third decimal where two would hide the interval, or which side of 1 it is on. */
export function formatRatio({ value, low, high }: Ratio): string {
  const needsThree =
    value < 0.1 ||
    (high > low && high - low < 0.02) ||
    [low, high].some((end) => end !== 1 && end.toFixed(2) === '1.00');
  const show = (factor: number) => factor.toFixed(needsThree ? 3 : factor >= 100 ? 0 : 2);
  return `${show(value)}× [${show(low)}, ${show(high)}]`;
}

export function describeVerdict({ verdict }: Comparison, isTime: boolean): string {
  if (verdict === 'higher') return isTime ? 'slower' : 'higher';
  if (verdict === 'lower') return isTime ? 'faster' : 'lower';
  return verdict === 'too-few-runs' ? 'too few runs to compare' : 'no difference detected';
}

const OUTCOMES = {
  failed: 'failed',
  memory: 'ran out of memory',
  pids: 'hit the process limit',
  timeout: 'timed out',
  'cpu-time': 'hit the CPU time limit',
};

/** A sentence for each way in which runs went wrong. */
export function describeFailures(runs: readonly BenchRun[]): string[] {
  return Object.entries(OUTCOMES).flatMap(([outcome, what]) =>
    [true, false].flatMap((counted) => {
      const some = runs.filter((run) => run.outcome === outcome && run.counted === counted);
      if (some.length === 0) return [];
      const codes = [...new Set(some.map(({ exitCode }) => exitCode ?? 'unknown'))];
      const detail = outcome === 'failed' ? ` with exit code ${codes.join(', ')}` : '';
      return `${some.length} of ${runs.length} runs ${what}${detail}: ${counted ? 'included in' : 'left out of'} the figures`;
    }),
  );
}

export function describeWarning({ label, message }: BenchWarning): string {
  return printable(label === undefined ? message : `${label}: ${message}`);
}

const STATUS = { within: 'within', inconclusive: 'may be over', worse: 'over' };

export function describeCheck({ metric, threshold, status, reason, ratio }: GateCheck): string {
  if (status === 'unmeasured') return printable(`${metricTitle(metric)} cannot be judged: ${reason}`);
  const allowed = `+${Number((threshold * 100).toFixed(4))}%`;
  const verb = status === 'inconclusive' ? '' : 'is ';
  return `${metricTitle(metric)} ${ratio ? `${formatRatio(ratio)}, ` : verb}${STATUS[status]} the ${allowed} allowed`;
}
