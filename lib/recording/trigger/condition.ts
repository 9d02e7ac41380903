import type { Entry, Mark } from '../entries.js';

/** Something that makes a recorder save its recent past. */
export interface Condition {
  /** Sees each entry in order, and gives a mark for each time that it fires. */
  check(entry: Entry): Mark[];
  /** Why it has not been able to fire so far. */
  readonly obstacle?: string;
}
