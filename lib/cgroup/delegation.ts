import { existsSync } from 'node:fs';
import { messageOf } from '../common/errors.js';
import { readOrEmpty } from '../common/kernel-text.js';
import { ignore } from '../common/promises.js';
import { Launcher, ownLauncherPids } from '../launcher/launcher.js';
import { systemBinding } from '../native/system.js';
import { DELEGATION_FIX, SELF_LEAF } from './bases.js';

export const readWords = (path: string): string[] => readOrEmpty(path).split(/\s+/).filter(Boolean);

/** Puts this process back where it was when told to, or when the process ends. */
let restorer: Launcher | undefined;
let turn: Promise<unknown> = Promise.resolve();

async function vacate(cgroup: string, pids: readonly number[]): Promise<void> {
  const launcher = await Launcher.spawn();
  try {
    await launcher.request([['vacate', cgroup, `${cgroup}/${SELF_LEAF}`, ...pids]]);
  } catch (error) {
    await launcher.remove();
    throw error;
  }
  restorer = launcher;
}

async function enable(cgroup: string, controllers: readonly string[]): Promise<string | undefined> {
  const ours = [process.pid, ...(await ownLauncherPids())];
  // Only the machine's root cgroup, which has no type, may both hold processes and hand controllers down.
  const residents = existsSync(`${cgroup}/cgroup.type`)
    ? readWords(`${cgroup}/cgroup.procs`).map(Number)
    : [];
  if (residents.some((pid) => !ours.includes(pid))) {
    return `${cgroup} holds other processes, so it cannot hand controllers down: ${DELEGATION_FIX}`;
  }
  try {
    if (residents.length > 0) await vacate(cgroup, residents);
    const change = controllers.map((name) => `+${name}`).join(' ');
    await systemBinding().writeKernelFile(`${cgroup}/cgroup.subtree_control`, change);
    return undefined;
  } catch (error) {
    return `cannot enable controllers in ${cgroup} (${messageOf(error)}): ${DELEGATION_FIX}`;
  }
}

/** Makes `controllers` available to the children of a v2 cgroup. Returns why not, with the fix, if it cannot. */
export function enableControllers(
  cgroup: string,
  controllers: readonly string[],
): Promise<string | undefined> {
  const outcome = turn.then(() => enable(cgroup, controllers));
  turn = outcome;
  return outcome;
}

/** Undoes a move into a leaf now. Left alone, that happens a moment after this process has exited. */
export async function returnToOwnCgroup(): Promise<void> {
  await restorer?.remove().catch(ignore);
  restorer = undefined;
}
