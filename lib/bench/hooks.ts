import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { IsometerError, messageOf } from '../common/errors.js';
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
  const [program = '', ...args] = hook.argv;
  const output = job.output === 'inherit' ? 'inherit' : 'ignore';
  const child = spawn(program, args, {
    cwd: job.runOptions.cwd,
    env: { ...process.env, ...job.env, HYPERFINE_ITERATION: iteration },
    stdio: ['ignore', output, output],
    signal,
  });
  const failure = await once(child, 'exit').then(
    ([code, killedBy]) =>
      code !== 0 &&
      `${killedBy ? `was killed by ${killedBy}` : `exited with ${code}`}. --show-output shows what it printed`,
    (error) => `could not start (${messageOf(error)})`,
  );
  if (failure) throw new IsometerError('BENCHMARK_FAILED', `the ${name} command "${hook.line}" ${failure}.`);
}
