import { rmdirSync } from 'node:fs';
import { readdir, rmdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf } from '../common/errors.js';
import { ignore } from '../common/promises.js';
import { Launcher } from '../launcher/launcher.js';
import type { Command } from '../launcher/protocol.js';
import { type Controller, cgroupsBeneath, directoriesOf } from './cgroups.js';
import { commandsToAdopt, commandsToEnableControllers, commandsToMake } from './membership.js';
import { newOwnedName } from './owned-names.js';
import {
  namedRoot,
  openParentCgroups,
  type ParentCgroups,
  type SiteOptions,
  withoutCgroups,
} from './parent-cgroups.js';

/** The cgroup of the launchers that outlive their owner. The dot keeps its name apart from any top-level container's. */
const LAUNCHERS = 'isometer.launchers';

const LAUNCHER_EXIT_MS = 2000;
const RETRY_MS = 5;

/** The open ones that outlive this process. No launcher removes them, and their owner may exit without closing them. */
const unclosed = new Set<ContainerizerCgroup>();

function removeUnclosedIfEmpty(): void {
  const paths = [...unclosed]
    .flatMap(({ asParent }) => directoriesOf(asParent.parents))
    .map(({ path }) => path);
  for (const path of paths.flatMap((each) => [`${each}/${LAUNCHERS}`, each])) {
    try {
      rmdirSync(path);
    } catch {
      // It has containers, or does not exist.
    }
  }
}

/** The cgroup, in each hierarchy, that holds one containerizer's containers and nothing else. */
export class ContainerizerCgroup {
  /** These cgroups, as the parents of the containers' own. */
  readonly asParent: ParentCgroups;
  /** The launcher that removes these cgroups when their owner dies. Those that outlive it have none. */
  readonly #keeper: Launcher | undefined;

  /** With a `lastingName` it outlives this process, and is found again by that name. */
  static async open(
    options: SiteOptions,
    wanted: readonly Controller[],
    lastingName?: string,
  ): Promise<ContainerizerCgroup> {
    const above = await openParentCgroups(options, wanted, true);
    const parents = cgroupsBeneath(above.parents, lastingName ?? newOwnedName(), wanted);
    if (directoriesOf(parents).length === 0) return new ContainerizerCgroup({ ...above, parents });
    const commands = [
      ...commandsToMake(parents, lastingName ? 'ensure' : 'create'),
      ...commandsToEnableControllers(parents),
    ];
    const keeper = await Launcher.spawn();
    try {
      await keeper.request(commands);
    } catch (error) {
      await keeper.remove().catch(ignore);
      await new ContainerizerCgroup({ ...above, parents }).close();
      if (codeOf(error) !== 'CGROUP_FAILED' || namedRoot(options)) throw error;
      return new ContainerizerCgroup(withoutCgroups(messageOf(error)));
    }
    if (!lastingName) return new ContainerizerCgroup({ ...above, parents }, keeper);
    await keeper.remove();
    const lasting = new ContainerizerCgroup({ ...above, parents });
    if (unclosed.size === 0) process.on('exit', removeUnclosedIfEmpty);
    unclosed.add(lasting);
    return lasting;
  }

  private constructor(asParent: ParentCgroups, keeper?: Launcher) {
    this.asParent = asParent;
    this.#keeper = keeper;
  }

  /** Moves a launcher out of its owner's cgroup, which a service manager may empty on restart. */
  commandsToMoveLauncher(): Command[] {
    const { unified } = this.asParent.parents;
    if (!unified || this.#keeper) return [];
    const path = `${unified.path}/${LAUNCHERS}`;
    return [
      ['ensure', path],
      ['write', `${path}/cgroup.procs`, '0'],
    ];
  }

  /** One that outlives this process stays while it has containers. */
  async close(): Promise<void> {
    const { parents } = this.asParent;
    if (unclosed.delete(this) && unclosed.size === 0) process.off('exit', removeUnclosedIfEmpty);
    if (this.#keeper) await this.#keeper.remove().catch(() => Launcher.once(commandsToAdopt(parents)));
    else await Promise.all(directoriesOf(parents).map(({ path }) => removeIfEmpty(path)));
  }
}

async function hasContainers(path: string): Promise<boolean> {
  const entries = await readdir(path, { withFileTypes: true }).catch(() => []);
  return entries.some((entry) => entry.isDirectory() && entry.name !== LAUNCHERS);
}

/** A recovered launcher is not our child, so nothing has waited for it to exit after it removed its container. */
export async function removeIfEmpty(path: string): Promise<void> {
  const deadlineMs = performance.now() + LAUNCHER_EXIT_MS;
  const isBusy = async () => (await rmdir(`${path}/${LAUNCHERS}`).catch(codeOf)) === 'EBUSY';
  while ((await isBusy()) && performance.now() < deadlineMs && !(await hasContainers(path)))
    await sleep(RETRY_MS);
  await rmdir(path).catch(ignore);
}
