import { existsSync } from 'node:fs';
import type { SiteOptions } from '../cgroup/site.js';
import { run } from '../containers/run.js';
import type { RunResult } from '../containers/run-result.js';
import type { Limits } from '../resources/limits.js';

/** Runs a program that does nothing, as `isometer run` would. Rejects unless it ends well. */
export async function trialRun(options: SiteOptions, limits?: Limits): Promise<RunResult> {
  const command = existsSync('/bin/true') ? ['/bin/true'] : [process.execPath, '--version'];
  const result = await run(command, { ...options, limits, stdio: 'ignore' });
  if (result.exitCode === 0) return result;
  throw new Error(`${command[0]} failed: ${result.message ?? result.signal ?? `exit ${result.exitCode}`}`);
}
