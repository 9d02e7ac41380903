import { spawnSync } from 'node:child_process';

/** Thrown by a benchmark that this machine cannot run. */
export class Skip extends Error {}

/** Skips the benchmark unless `command` succeeds. */
export function needPeer([program, ...args], howToInstall) {
  const { error, status, stderr } = spawnSync(program, args, { encoding: 'utf8' });
  if (error) throw new Skip(`${program} is not installed (${howToInstall})`);
  if (status !== 0) throw new Skip(`${program} does not work here: ${stderr.trim().split('\n')[0]}`);
}
