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
