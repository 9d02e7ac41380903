import { existsSync } from 'node:fs';
import type { SiteOptions } from '../cgroup/parent-cgroups.js';
import { startRun } from '../containers/run.js';
import type { RunResult } from '../containers/run-result.js';
import type { ContainerInfo } from '../isolators/isolator.js';
import type { Limits } from '../resources/limits.js';

export type Trial = RunResult & Pick<ContainerInfo, 'cgroups' | 'obstacles'>;

/** Runs a program that does nothing, as `isometer run` would. Rejects unless it ends well. */
export async function trialRun(options: SiteOptions, limits?: Limits): Promise<Trial> {
  const command = existsSync('/bin/true') ? ['/bin/true'] : [process.execPath, '--version'];
  const active = await startRun(command, { ...options, limits, stdio: 'ignore' });
  const result = await active.result;
  const { cgroups, obstacles } = active.container.info;
  if (result.exitCode === 0) return { ...result, cgroups, obstacles };
  throw new Error(`${command[0]} failed: ${result.message ?? result.signal ?? `exit ${result.exitCode}`}`);
}
