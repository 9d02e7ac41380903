import type { Comparison, Ratio } from '../../metrics/bench-report.js';
import { dot, type Estimate, pairedDegrees, unpairedDegrees } from './estimate.js';

const FEW_DEGREES = [12.7062, 4.3027, 3.1824];
const Z = 1.959964;
/** Fisher's expansion in powers of 1/degrees: Abramowitz and Stegun, 26.7.5. */
const TERMS = [
  Z,
  (Z ** 3 + Z) / 4,
  (5 * Z ** 5 + 16 * Z ** 3 + 3 * Z) / 96,
  (3 * Z ** 7 + 19 * Z ** 5 + 17 * Z ** 3 - 15 * Z) / 384,
  (79 * Z ** 9 + 776 * Z ** 7 + 1482 * Z ** 5 - 1920 * Z ** 3 - 945 * Z) / 92160,
];

/** The standard errors on each side of a 95% interval, by Student's t. */
export function criticalValue(degreesOfFreedom: number): number {
  const degrees = Math.max(Math.floor(degreesOfFreedom), 1);
  return FEW_DEGREES[degrees - 1] ?? TERMS.reduce((total, term, power) => total + term / degrees ** power, 0);
}

export const FEWEST_RUNS = 3;
/** Sums of equal values differ in their last bits. */
const ROUNDING = 1e-12;

/** Variances and covariance, each times the square of the critical value. */
function uncertaintyOf(subject: Estimate, reference: Estimate) {
  const [ours, theirs] = [subject.errors, reference.errors];
  if (ours && theirs) {
    const scale = criticalValue(Math.min(pairedDegrees(subject), pairedDegrees(reference))) ** 2;
    return {
      own: scale * dot(ours, ours),
      other: scale * dot(theirs, theirs),
      shared: scale * dot(ours, theirs),
    };
  }
  const scaled = (side: Estimate) => (criticalValue(unpairedDegrees(side)) * side.standardError) ** 2;
  return { own: scaled(subject), other: scaled(reference), shared: 0 };
}

/** Whether `subject` is above or below `factor` times `reference`, with 95% confidence. It needs no division. */
export function verdictOf(subject: Estimate, reference: Estimate, factor = 1): Comparison['verdict'] {
  if (Math.min(subject.count, reference.count) < FEWEST_RUNS) return 'too-few-runs';
  const { own, other, shared } = uncertaintyOf(subject, reference);
  const margin = Math.sqrt(Math.max(own - 2 * factor * shared + factor ** 2 * other, 0));
  const excess = subject.value - factor * reference.value;
  if (Math.abs(excess) <= margin + ROUNDING * Math.abs(subject.value)) return 'no-difference-detected';
  return excess > 0 ? 'higher' : 'lower';
}

/**
 * Fieller's interval: every factor at which `verdictOf` detects no difference. There is none if the
 * reference could be zero.
 */
export function ratioOf(subject: Estimate, reference: Estimate): Ratio | undefined {
  if (Math.min(subject.count, reference.count) < FEWEST_RUNS) return undefined;
  const { own, other, shared } = uncertaintyOf(subject, reference);
  const square = reference.value ** 2 - other;
  if (reference.value <= 0 || subject.value < 0 || square <= 0) return undefined;
  const value = subject.value / reference.value;
  // Solved for the distance from `value`, which keeps its digits when the interval is narrow.
  const slope = value * other - shared;
  const variance = Math.max(own - 2 * value * shared + value ** 2 * other, 0);
  const root = Math.sqrt(slope ** 2 + square * variance);
  return { value, low: Math.max(value + (slope - root) / square, 0), high: value + (slope + root) / square };
}

/** Half of the interval of the ratio, as a share of the ratio. */
export function ratioPrecision(subject: Estimate, reference: Estimate): number {
  const ratio = ratioOf(subject, reference);
  return ratio?.value ? (ratio.high - ratio.low) / 2 / ratio.value : Number.POSITIVE_INFINITY;
}

export function ownPrecision(subject: Estimate): number {
  if (subject.count < FEWEST_RUNS || subject.value <= 0) return Number.POSITIVE_INFINITY;
  return (criticalValue(unpairedDegrees(subject)) * subject.standardError) / subject.value;
}
