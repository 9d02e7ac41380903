import type { Reason } from '../metrics/reasons.js';

export interface ListedValues {
  /** One for each metric asked for, in that order. */
  readonly values: readonly (number | Reason)[];
}
