import { rmdirSync } from 'node:fs';
import { rmdir } from 'node:fs/promises';
import { codeOf, messageOf } from '../common/errors.js';
import { ignore } from '../common/promises.js';
import { Launcher } from '../launcher/launcher.js';
import type { Command } from '../launcher/protocol.js';
import type { Controller } from './cgroups.js';
import { newOwnedName } from './owned-names.js';
import {
  cgroupsBeneath,
  commandsToAdopt,
  commandsToHandDown,
  commandsToMake,
  directoriesOf,
} from './placement.js';
import { namedRoot, openSite, type Site, type SiteOptions, siteWithoutCgroups } from './site.js';

/** Where launchers that outlive their owner sit. No container id has a dot in its own part. */
const LAUNCHERS = 'isometer.launchers';

/** The lasting enclosures that are open. They have no keeper, and their owner may exit without closing them. */
const unclosed = new Set<Enclosure>();

function removeUnclosedIfEmpty(): void {
  const paths = [...unclosed].flatMap(({ site }) => directoriesOf(site.parents)).map(({ path }) => path);
  for (const path of paths.flatMap((each) => [`${each}/${LAUNCHERS}`, each])) {
    try {
      rmdirSync(path);
    } catch {
      // It has containers, or does not exist.
    }
  }
}

/** The cgroup, in each hierarchy, that holds one containerizer's containers and nothing else. */
export class Enclosure {
  /** Its `parents` are the enclosure's own cgroups. */
  readonly site: Site;
  /** Removes the enclosure when its owner dies. A lasting one has none. */
  readonly #keeper: Launcher | undefined;

  /** With a `lastingName` it outlives this process, and is found again by that name. */
  static async open(
    options: SiteOptions,
    wanted: readonly Controller[],
    lastingName?: string,
  ): Promise<Enclosure> {
    const site = await openSite(options, wanted, true);
    const parents = cgroupsBeneath(site.parents, lastingName ?? newOwnedName(), wanted);
    if (directoriesOf(parents).length === 0) return new Enclosure({ ...site, parents });
    const commands = [
      ...commandsToMake(parents, lastingName ? 'ensure' : 'create'),
      ...commandsToHandDown(parents),
    ];
    const keeper = await Launcher.spawn();
    try {
      await keeper.request(commands);
    } catch (error) {
      await keeper.remove().catch(ignore);
      await new Enclosure({ ...site, parents }).close();
      if (codeOf(error) !== 'CGROUP_FAILED' || namedRoot(options)) throw error;
      return new Enclosure(siteWithoutCgroups(messageOf(error)));
    }
    if (!lastingName) return new Enclosure({ ...site, parents }, keeper);
    await keeper.remove();
    const enclosure = new Enclosure({ ...site, parents });
    if (unclosed.size === 0) process.on('exit', removeUnclosedIfEmpty);
    unclosed.add(enclosure);
    return enclosure;
  }

  private constructor(site: Site, keeper?: Launcher) {
    this.site = site;
    this.#keeper = keeper;
  }

  /** Moves a launcher out of its owner's cgroup, which a service manager may empty on restart. */
  commandsToShelterLauncher(): Command[] {
    const { unified } = this.site.parents;
    if (!unified || this.#keeper) return [];
    const path = `${unified.path}/${LAUNCHERS}`;
    return [
      ['ensure', path],
      ['write', `${path}/cgroup.procs`, '0'],
    ];
  }

  /** A lasting enclosure stays while it has containers. */
  async close(): Promise<void> {
    const { parents } = this.site;
    if (unclosed.delete(this) && unclosed.size === 0) process.off('exit', removeUnclosedIfEmpty);
    if (this.#keeper) await this.#keeper.remove().catch(() => Launcher.once(commandsToAdopt(parents)));
    else await Promise.all(directoriesOf(parents).map(({ path }) => removeEnclosureIfEmpty(path)));
  }
}

export async function removeEnclosureIfEmpty(path: string): Promise<void> {
  await rmdir(`${path}/${LAUNCHERS}`).catch(ignore);
  await rmdir(path).catch(ignore);
}
