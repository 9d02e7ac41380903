import type { ParentCgroups, SiteOptions } from '../cgroup/parent-cgroups.js';
import type { PerfProbe } from '../perf/index.js';
import type { Trial } from './trial.js';

export interface Gap {
  readonly reason: string;
  /** A command where there is one, and otherwise what to do. */
  readonly fix?: string;
}

/** `partial` works, with the caveat in `reason`. */
export type Finding =
  | { readonly status: 'ok'; readonly detail?: string }
  | ({ readonly status: 'partial' | 'missing'; readonly detail?: string } & Gap);

/** What checks share. Each function does its work once. */
export interface Evidence {
  readonly options: SiteOptions;
  parentCgroups(): Promise<ParentCgroups>;
  perf(): Promise<PerfProbe>;
  /** A tiny run with no limits. */
  plainRun(): Promise<Trial>;
}

export interface Check {
  /** `group.name`. Scripts rely on it. */
  readonly id: string;
  readonly title: string;
  /** If it rejects, the finding is `missing`, with the error as its reason. */
  examine(evidence: Evidence): Promise<Finding>;
}

export const ok = (detail?: string): Finding => ({ status: 'ok', detail });
export const partial = (gap: Gap, detail?: string): Finding => ({ status: 'partial', detail, ...gap });
export const missing = (gap: Gap): Finding => ({ status: 'missing', ...gap });
