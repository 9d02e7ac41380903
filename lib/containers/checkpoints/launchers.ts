// Reaches the launchers of a work directory: through their sockets, or else by the directory that each holds open.
import { readdirSync, readlinkSync, statSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { withDeadline } from '../../common/deadline.js';
import { codeOf } from '../../common/errors.js';
import { readOrEmpty } from '../../common/kernel-text.js';
import { startTicksOf } from '../../common/process-identity.js';
import { Launcher } from '../../launcher/launcher.js';
import { depthOf } from '../ids.js';
import type { WorkDirectory } from './work-directory.js';

/** A launcher answers at once, unless it is stopped, frozen, or waiting for a process that will not die. */
const ANSWER_DEADLINE_MS = 10_000;
const PROCESSES_PER_TURN = 200;
const DELETED = ' (deleted)';

export interface FoundLauncher {
  readonly id: string;
  readonly pid: number;
  readonly startTicks: number;
  /** Its runtime directory has been deleted, with its socket and the checkpoint. */
  readonly isStray: boolean;
}

const isStopped = (pid: number) => /^State:\s*T/m.test(readOrEmpty(`/proc/${pid}/status`));

/** Gives nothing if no launcher serves the container. `pid` is its launcher's, where that is known. */
export async function reconnect(
  directory: string,
  { pid, patienceMs = ANSWER_DEADLINE_MS }: { pid?: number; patienceMs?: number },
): Promise<Launcher | 'silent' | undefined> {
  if (pid && isStopped(pid)) return 'silent';
  const attempt = new AbortController();
  try {
    return await withDeadline(Launcher.reconnect(directory, attempt.signal), patienceMs, 'an answer');
  } catch (error) {
    attempt.abort();
    // EAGAIN says that earlier owners' connections are still waiting to be accepted.
    if (codeOf(error) === 'DEADLINE_EXCEEDED' || codeOf(error) === 'EAGAIN') return 'silent';
    throw error;
  }
}

function asLauncherOf(work: WorkDirectory, pid: number): FoundLauncher | undefined {
  try {
    if (readOrEmpty(`/proc/${pid}/comm`) !== 'isometer-launch\n') return undefined;
    const startTicks = startTicksOf(pid);
    for (const descriptor of readdirSync(`/proc/${pid}/fd`)) {
      const link = `/proc/${pid}/fd/${descriptor}`;
      const target = readlinkSync(link);
      const isStray = target.endsWith(DELETED);
      const id = work.idOfRuntime(isStray ? target.slice(0, -DELETED.length) : target);
      if (id === undefined || startTicks === undefined) continue;
      // The path alone could be that of another mount namespace, or of an earlier work directory.
      if (work.is(statSync(link + '/..'.repeat(2 * depthOf(id)), { bigint: true })))
        return { id, pid, startTicks, isStray };
    }
  } catch {
    // It has ended, or is another user's.
  }
  return undefined;
}

/** It does not look at the processes that are `known`. */
export async function findLaunchers(
  work: WorkDirectory,
  known: ReadonlySet<number | undefined> = new Set(),
): Promise<FoundLauncher[]> {
  const pids = readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid && !known.has(pid));
  const found: FoundLauncher[] = [];
  for (const [index, pid] of pids.entries()) {
    if ((index + 1) % PROCESSES_PER_TURN === 0) await nextTurn();
    const launcher = asLauncherOf(work, pid);
    if (launcher) found.push(launcher);
  }
  return found;
}

/** Kills a launcher that cannot be asked to end, and its descendants, which are all of its workload. */
export function killLauncher({ pid, startTicks }: FoundLauncher): Promise<void> {
  return Launcher.once([['follow', pid, startTicks, 0]]);
}
