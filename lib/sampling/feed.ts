import type { Methods } from '../metrics/method.js';
import type { Reason } from '../metrics/reasons.js';
import type { SourceSpec } from '../native/sampler.js';

/** How one target's columns are filled on one schedule. Each kind of source adds its own part. */
export class Feed {
  readonly sources: SourceSpec[] = [];
  /** By part, as in a `Usage`. */
  readonly method: Methods = {};
  /** By name, the columns that no source fills. */
  readonly unavailable: Record<string, string> = {};
  /** By index, the columns that one does, and how to word the reasons that it gives. */
  readonly filled = new Map<number, { name: string; describe(reason: Reason): string }>();
  /** Called once the target has ended. */
  release?: () => void;
}
