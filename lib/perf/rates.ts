import type { PerfCount } from '../metrics/usage.js';

export interface DerivedRates {
  instructionsPerCycle?: number;
  /** From 0 to 1. */
  branchMissRatio?: number;
  cacheMissRatio?: number;
}

const RATIOS = [
  ['instructionsPerCycle', 'instructions', 'cycles'],
  ['branchMissRatio', 'branch_misses', 'branches'],
  ['cacheMissRatio', 'cache_misses', 'cache_references'],
] as const;

/** The rates whose two events were both counted, with the same modifiers. */
export function derivedRates(perf: Readonly<Record<string, PerfCount>> = {}): DerivedRates {
  const rates: DerivedRates = {};
  const suffixes = new Set(['', ...Object.keys(perf).map((name) => name.replace(/^[^:]*/, ''))]);
  for (const [rate, numerator, denominator] of RATIOS) {
    for (const suffix of suffixes) {
      const part = perf[numerator + suffix];
      const whole = perf[denominator + suffix];
      if (part && whole?.value) rates[rate] ??= part.value / whole.value;
    }
  }
  return rates;
}
