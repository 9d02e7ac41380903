import { existsSync } from 'node:fs';
import type { ParentCgroups, SiteOptions } from '../cgroup/parent-cgroups.js';
import { type RunOptions, startRun } from '../containers/run.js';
import type { RunResult } from '../containers/run-result.js';
import type { ContainerInfo } from '../isolators/isolator.js';
import type { PerfProbe } from '../perf/index.js';
import type { Limits } from '../resources/limits.js';

export type Trial = RunResult & Pick<ContainerInfo, 'cgroups' | 'obstacles'>;

/** Runs a program that does nothing, as `isometer run` would. Rejects unless it ends well. */
export async function trialRun(
  options: SiteOptions & Pick<RunOptions, 'processTable'>,
  limits?: Limits,
): Promise<Trial> {
  const command = existsSync('/bin/true') ? ['/bin/true'] : [process.execPath, '--version'];
  const active = await startRun(command, { ...options, limits, stdio: 'ignore' });
  const result = await active.result;
  const { cgroups, obstacles } = active.container.info;
  if (result.exitCode === 0) return { ...result, cgroups, obstacles };
  throw new Error(`${command[0]} failed: ${result.message ?? result.signal ?? `exit ${result.exitCode}`}`);
}

export interface Gap {
  readonly reason: string;
  /** A command where there is one, and otherwise what to do. */
  readonly fix?: string;
}

/** `partial` works, with the caveat in `reason`. */
export type CheckFinding =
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
  examine(evidence: Evidence): Promise<CheckFinding>;
}

export const ok = (detail?: string): CheckFinding => ({ status: 'ok', detail });
export const partial = (gap: Gap, detail?: string): CheckFinding => ({ status: 'partial', detail, ...gap });
export const missing = (gap: Gap): CheckFinding => ({ status: 'missing', ...gap });
