import { IsometerError, messageOf } from '../common/errors.js';
import { runInheriting } from '../launcher/inherited-spawn.js';
import type { HookName, Job } from './plan.js';

/** Hooks run outside containers: no limit binds them, and a server that one starts is there for the runs. */
export async function runHook(
  job: Job,
  name: HookName,
  iteration?: string,
  signal?: AbortSignal,
): Promise<void> {
  const hook = job.hooks[name];
  if (!hook) return;
  const output = job.output === 'inherit' ? 'inherit' : 'ignore';
  const env = { ...job.env, HYPERFINE_ITERATION: iteration };
  const failure = await runInheriting(
    { argv: hook.argv, cwd: job.runOptions.cwd, env, streams: ['ignore', output, output], signal },
    job.inherited,
  ).then(
    ({ exitCode, signalCode }) =>
      exitCode !== 0 &&
      `${signalCode ? `was killed by ${signalCode}` : `exited with ${exitCode}`}. --show-output shows what it printed`,
    (error) => `could not start (${messageOf(error)})`,
  );
  if (failure) throw new IsometerError('BENCHMARK_FAILED', `the ${name} command "${hook.line}" ${failure}.`);
}
