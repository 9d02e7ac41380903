import type { TimeRange } from '../../processes/spans.js';
import { lengthOf } from '../../processes/spans.js';
import type { Spike } from '../../profile/spike.js';

/** A spike that may still be added to. */
export type Finding = { -readonly [Field in keyof Spike]: Spike[Field] } & {
  /** How many times as large it is as the smallest burst of its kind that would be listed. */
  size: number;
  /** The kinds of burst in the readings that `what` already tells of. */
  told?: readonly unknown[];
};

/** Bursts of several threads that share this much of their time may be one event. */
export const IN_STEP = 0.8;

/** It is negative for ranges that lie apart. */
export const overlapOf = (one: TimeRange, other: TimeRange) =>
  Math.min(one.toSeconds, other.toSeconds) - Math.max(one.fromSeconds, other.fromSeconds);

/** Whether they share `share` of the longer one, if either may be off by `slackSeconds`. */
export const coincide = (one: TimeRange, other: TimeRange, share: number, slackSeconds = 0) =>
  overlapOf(one, other) > 0 &&
  overlapOf(one, other) + slackSeconds >= share * Math.max(lengthOf(one), lengthOf(other));

export const largestOf = <Item extends { readonly size: number }>(items: readonly Item[], count: number) =>
  items.toSorted((a, b) => b.size - a.size).slice(0, count);

export const formatShare = (share: number) => `${Math.round(100 * share)}%`;
