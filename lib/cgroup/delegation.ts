import { existsSync } from 'node:fs';
import { messageOf } from '../common/errors.js';
import { readOrEmpty } from '../common/kernel-text.js';
import { ignore } from '../common/promises.js';
import { Launcher, ownLauncherPids } from '../launcher/launcher.js';
import type { Command } from '../launcher/protocol.js';
import { systemBinding } from '../native/system.js';
import { SELF_LEAF } from './bases.js';
import type { Controller } from './cgroups.js';
import type { Obstacle, Obstacles } from './obstacles.js';
import { newOwnedName, PIN_PREFIX } from './owned-names.js';
import { systemdMayReset } from './systemd-unit.js';

export const readWords = (path: string): string[] => readOrEmpty(path).split(/\s+/).filter(Boolean);

/** For each cgroup that we have changed, the launcher that undoes it when told to, or when this process ends. */
const keepers = new Map<string, Launcher>();
/** For each cgroup whose controllers we hold in place, the child that does it. */
const pins = new Map<string, string>();
let turn: Promise<unknown> = Promise.resolve();

async function askKeeperOf(cgroup: string, commands: readonly Command[]): Promise<void> {
  const known = keepers.get(cgroup);
  const keeper = known && !known.gone ? known : await Launcher.spawn();
  try {
    await keeper.request(commands);
  } catch (error) {
    if (keeper !== known) await keeper.remove();
    throw error;
  }
  keepers.set(cgroup, keeper);
}

const changeTo = (controllers: readonly Controller[]) => controllers.map((name) => `+${name}`).join(' ');

/**
 * At each reload, systemd disables the controllers beneath a unit that it has not delegated, and their limits and
 * figures go with them. The kernel refuses that while a child hands them down in turn, so an empty one does.
 */
async function pin(cgroup: string, controllers: readonly Controller[]): Promise<void> {
  const child = pins.get(cgroup) ?? `${cgroup}/${newOwnedName(PIN_PREFIX)}`;
  await askKeeperOf(cgroup, [
    ['ensure', child],
    ['adopt', child],
    ['write', `${cgroup}/cgroup.subtree_control`, changeTo(controllers)],
    ['write', `${child}/cgroup.subtree_control`, changeTo(controllers)],
  ]);
  pins.set(cgroup, child);
}

/** Moves this process and its launchers into a leaf, unless any other is there too. */
async function vacate(cgroup: string): Promise<boolean> {
  const ours = [process.pid, ...(await ownLauncherPids())];
  // Only the machine's root cgroup, which has no type, may both hold processes and hand controllers down.
  const residents = existsSync(`${cgroup}/cgroup.type`)
    ? readWords(`${cgroup}/cgroup.procs`).map(Number)
    : [];
  if (residents.some((pid) => !ours.includes(pid))) return false;
  if (residents.length > 0)
    await askKeeperOf(cgroup, [['vacate', cgroup, `${cgroup}/${SELF_LEAF}`, ...residents]]);
  return true;
}

async function enable(cgroup: string, wanted: readonly Controller[]): Promise<Obstacles> {
  const needsPin = systemdMayReset(cgroup);
  const holder = needsPin ? pins.get(cgroup) : cgroup;
  const enabled = holder ? readWords(`${holder}/cgroup.subtree_control`) : [];
  const lacking = wanted.filter((name) => !enabled.includes(name));
  const refuse = (obstacle: Obstacle) => Object.fromEntries(lacking.map((name) => [name, obstacle]));
  if (lacking.length === 0) return {};
  try {
    if (!(await vacate(cgroup))) return refuse({ kind: 'crowded', path: cgroup });
    if (needsPin) await pin(cgroup, lacking);
    else await systemBinding().writeKernelFile(`${cgroup}/cgroup.subtree_control`, changeTo(lacking));
    return {};
  } catch (error) {
    return refuse({ kind: 'not-enabled', path: cgroup, error: messageOf(error) });
  }
}

/** Makes `controllers` available to the children of a v2 cgroup for as long as this process runs, where it can. */
export async function enableControllers(
  cgroup: string,
  controllers: readonly Controller[],
): Promise<Obstacles> {
  if (controllers.length === 0) return {};
  const outcome = turn.then(() => enable(cgroup, controllers));
  turn = outcome.catch(ignore);
  return outcome;
}

/** Undoes a move into a leaf, and any pin, now. Left alone, that happens a moment after this process has exited. */
export async function returnToOwnCgroup(): Promise<void> {
  await Promise.all([...keepers.values()].map((keeper) => keeper.remove().catch(ignore)));
  keepers.clear();
  pins.clear();
}
