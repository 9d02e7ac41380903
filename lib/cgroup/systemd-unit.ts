// The systemd unit that a cgroup is in, and what its manager says of it.
import { existsSync } from 'node:fs';
import { identifyCgroup } from './identity.js';
import type { ObstacleWording } from './obstacles.js';

export interface Unit {
  readonly name: string;
  readonly manager: 'system' | 'user';
}

export const DEADLINE_MS = 5000;

/** The scopes that the CLI asks for, which are delegated. */
const OWN_SCOPE = /(?:^|\/)isometer-\d+-[a-z\d]+\.scope$/;

let isBooted: boolean | undefined;

/** Not so in a container without a systemd of its own, though its cgroup may have a unit's name. */
export function hasSystemd(): boolean {
  isBooted ??= existsSync('/run/systemd/system');
  return isBooted;
}

/** Whether a cgroup is a unit's or a manager's own, in which systemd may turn controllers off. */
export function systemdMayReset(directory: string): boolean {
  if (/\.(service|scope|slice)$/.test(directory)) return !OWN_SCOPE.test(directory);
  return existsSync(`${directory}/init.scope`);
}

/** The innermost service or scope. */
export function unitOf(directory: string): Unit | undefined {
  const name = identifyCgroup(directory).unit;
  if (!name) return undefined;
  const above = directory.slice(0, directory.lastIndexOf(`/${name}`) + 1);
  return { name, manager: /\/user@\d+\.service\//.test(above) ? 'user' : 'system' };
}

/** Lines of `NAME=VALUE`, with none for a property that this systemd lacks. Nothing if it does not answer. */
export async function showUnit({ name, manager }: Unit, properties: readonly string[]) {
  const { execFile } = await import('node:child_process');
  const args = [`--${manager}`, 'show', `--property=${properties}`, '--', name];
  return new Promise<string[] | undefined>((resolve) => {
    execFile('systemctl', args, { timeout: DEADLINE_MS }, (error, stdout) =>
      resolve(error ? undefined : stdout.split('\n').filter(Boolean)),
    );
  });
}

const answers = new Map<string, Promise<boolean>>();

/**
 * The manager is asked, once for each unit. The extended attributes trusted.delegate and user.delegate would not
 * do: a user's manager sets neither, nor does an older systemd.
 */
function isDelegated(unit: Unit): Promise<boolean> {
  const key = `${unit.manager} ${unit.name}`;
  const answer =
    answers.get(key) ??
    showUnit(unit, ['Delegate']).then(
      (lines) => lines?.includes('Delegate=yes') ?? false,
      () => false,
    );
  answers.set(key, answer);
  return answer;
}

/** The unit around a cgroup that we may write to, unless systemd is known to have delegated it. */
export async function undelegatedUnitOf(directory: string): Promise<Unit | undefined> {
  const unit = unitOf(directory);
  if (!unit || OWN_SCOPE.test(unit.name) || !hasSystemd()) return undefined;
  // Only delegation lets a plain user write to the cgroup of a system unit.
  if (unit.manager === 'system' && process.geteuid?.() !== 0) return undefined;
  return (await isDelegated(unit)) ? undefined : unit;
}

/** What is still at risk there, though the limits hold. */
export const explainUndelegated = ({ name }: Unit): ObstacleWording => ({
  reason: `systemd is not known to have delegated ${name}, so it stops the whole unit if a workload runs out of memory, unless its OOMPolicy= is continue`,
  fix: 'set Delegate=yes on the unit',
});
