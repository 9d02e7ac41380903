// A cgroup that must not outlive its owner is named after it, so that a later start can tell it was abandoned.
import { readdirSync, rmdirSync, statSync } from 'node:fs';
import { threadId } from 'node:worker_threads';
import { codeOf } from '../common/errors.js';
import { hostStartTicksOf } from '../common/process-identity.js';
import { ignore } from '../common/promises.js';
import { Launcher } from '../launcher/launcher.js';
import { SELF_LEAF_PREFIX } from './bases.js';

export const PIN_PREFIX = 'isometer.pin';
const OWNED_NAME = /^isometer(?:\.pin)?-(\d+)-(\d+)-(\d+)-\w+$/;

const ownPidNamespace = () => statSync('/proc/self/ns/pid', { throwIfNoEntry: false })?.ino ?? 0;

let owner: string | undefined;
let made = 0;

export function newOwnedName(prefix = 'isometer'): string {
  // The random part keeps two copies of this library in one thread apart.
  owner ??= `${ownPidNamespace()}-${process.pid}-${hostStartTicksOf('self')}-${threadId}${Math.random().toString(36).slice(2, 6)}_`;
  return `${prefix}-${owner}${made++}`;
}

/** The cgroup beneath which we made the one at `path`, or its containerizer's. */
export const baseOf = (path: string): string =>
  path.replace(/\/isometer-(?:work-\d+-\d+|\d+-\d+-\w+-\w+)(?:\/.*)?$/s, '');

function isAbandoned(name: string): boolean {
  const [, namespace, pid, startTicks] = OWNED_NAME.exec(name)?.map(Number) ?? [];
  // A pid means nothing outside its namespace.
  if (!pid || namespace !== ownPidNamespace()) return false;
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (codeOf(error) === 'ESRCH') return true;
  }
  return (hostStartTicksOf(pid) ?? startTicks) !== startTicks;
}

export function childCgroupNames(parent: string): string[] {
  try {
    return readdirSync(parent, { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? [entry.name] : [],
    );
  } catch {
    return [];
  }
}

/** An owner that leaves containers running cannot give its own cgroup back, so its leaf stays. */
function removeEmptySelfLeaves(parent: string): void {
  for (const name of childCgroupNames(parent).filter((child) => child.startsWith(SELF_LEAF_PREFIX))) {
    try {
      rmdirSync(`${parent}/${name}`);
    } catch {
      // It is in use.
    }
  }
}

/** A launcher cleans up after its owner, so there is work here only if both were killed. */
export async function sweepAbandoned(parents: readonly string[]): Promise<void> {
  for (const parent of parents) removeEmptySelfLeaves(parent);
  const abandoned = parents.flatMap((parent) =>
    childCgroupNames(parent)
      .filter(isAbandoned)
      .map((name) => `${parent}/${name}`),
  );
  if (abandoned.length > 0) await Launcher.once(abandoned.map((path) => ['adopt', path])).catch(ignore);
}
