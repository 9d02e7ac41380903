import type { Methods } from '../metrics/method.js';
import type { Reason } from '../metrics/reasons.js';
import type { SourceSpec } from '../native/source.js';
import type { ColumnPlan } from './plan.js';

/** How one target's columns are filled on one schedule: by the plan's sources, and by those of GPUs and events. */
export interface Feed {
  readonly sources: SourceSpec[];
  /** By part, as in a `Usage`. */
  readonly method: Methods;
  /** By name, the columns and families that no source fills. */
  readonly unavailable: Record<string, string>;
  /** By their index in a status, those that one does, and how to word the reasons that it gives. */
  readonly filled: Map<number, { name: string; describe(reason: Reason): string }>;
  /** For each of the schedule's families, the columns of its children. */
  readonly families: readonly (readonly ColumnPlan[])[];
  /** Called once the target has ended. */
  release?: () => void;
}
