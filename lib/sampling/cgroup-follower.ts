import { posix } from 'node:path';
import type { Hierarchy } from '../cgroup/layout.js';
import { ignore } from '../common/promises.js';
import { cgroupBinding } from '../native/cgroup.js';
import { type CgroupLocation, compareMembers, directoryIn } from './cgroup-location.js';

const RESCAN_MS = 1000;

export interface FollowerOwner<Target> {
  add(location: CgroupLocation): Target;
  remove(target: Target): void;
}

interface FoundCgroup extends CgroupLocation {
  readonly hierarchies: Hierarchy[];
  otherPaths?: Map<Hierarchy, string>;
  /** Its inodes, which tell it from an earlier cgroup of the same name. */
  identity: string;
}

/** Two directories that may be one workload's, and what their members said of that. */
interface Comparison {
  readonly directories: readonly [string, string];
  readonly result: ReturnType<typeof compareMembers>;
}

const firstDirectoryOf = (cgroup: CgroupLocation) =>
  directoryIn(cgroup.hierarchies[0] as Hierarchy, cgroup) ?? '';

const shareHierarchy = (left: CgroupLocation, right: CgroupLocation) =>
  left.hierarchies.some((hierarchy) => right.hierarchies.includes(hierarchy));

/** A workload with several paths is named by the one at which its CPU time is read: that of v2, or else of cpuacct. */
function rankOf({ hierarchies }: CgroupLocation): number {
  if (hierarchies.some(({ version }) => version === 2)) return 0;
  return hierarchies.some(({ controllers }) => controllers.includes('cpuacct')) ? 1 : 2;
}

function setOtherPath(cgroup: FoundCgroup, hierarchy: Hierarchy, path: string): void {
  cgroup.otherPaths ??= new Map();
  cgroup.otherPaths.set(hierarchy, path);
}

/** Adds the cgroups beneath one as they appear, and removes them as they go. It rescans, so it needs no inotify. */
export class CgroupFollower<Target> {
  readonly #top: CgroupLocation;
  readonly #directories: readonly string[];
  readonly #owner: FollowerOwner<Target>;
  readonly #followed = new Map<string, { identity: string; target: Target }>();
  readonly #othersEvery: number;
  #rescansUntilOthers = 0;
  #listings: readonly string[] = [];
  /** By the identities of the two cgroups. */
  #comparisons = new Map<string, Comparison>();
  #timer: NodeJS.Timeout | undefined;

  /** The first hierarchy is listed at every rescan. The others are listed when it changes, and every `othersEvery` rescans. */
  constructor(top: CgroupLocation, owner: FollowerOwner<Target>, othersEvery = 1) {
    this.#othersEvery = othersEvery;
    this.#top = top;
    this.#directories = top.hierarchies.map((hierarchy) => directoryIn(hierarchy, top) ?? '');
    this.#owner = owner;
    this.#update(this.#directories.map((directory) => cgroupBinding().listCgroupsNow(directory)));
    this.#timer = setTimeout(() => this.#rescan(), RESCAN_MS).unref();
  }

  get targets(): Target[] {
    return [...this.#followed.values()].map(({ target }) => target);
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  async #rescan(): Promise<void> {
    // A scan that fails, for want of a thread or a descriptor, is made up for by the next.
    await this.#list()
      .then((listings) => this.#timer && listings && this.#update(listings))
      .catch(ignore);
    this.#timer?.refresh();
  }

  /** Gives nothing if the first hierarchy is as it was, and the others are not due. */
  async #list(): Promise<readonly string[] | undefined> {
    const list = (directory: string) => cgroupBinding().listCgroups(directory);
    const [first] = this.#directories;
    if (first && --this.#rescansUntilOthers > 0 && (await list(first)) === this.#listings[0])
      return undefined;
    this.#rescansUntilOthers = this.#othersEvery;
    return Promise.all(this.#directories.map(list));
  }

  #update(listings: readonly string[]): void {
    if (listings.every((listing, index) => listing === this.#listings[index]) && !this.#haveMembersMoved())
      return;
    this.#listings = [];
    this.#rescansUntilOthers = 0;
    const found = this.#parse(listings);
    this.#joinSplitCgroups(found);
    for (const [path, { identity, target }] of this.#followed) {
      if (found.get(path)?.identity === identity) continue;
      this.#owner.remove(target);
      this.#followed.delete(path);
    }
    for (const [path, { identity, ...location }] of found) {
      if (!this.#followed.has(path))
        this.#followed.set(path, { identity, target: this.#owner.add(location) });
    }
    this.#listings = listings;
  }

  /** In the order of the hierarchies, and within one each parent before its children. */
  #parse(listings: readonly string[]): Map<string, FoundCgroup> {
    const found = new Map<string, FoundCgroup>();
    this.#top.hierarchies.forEach((hierarchy, index) => {
      const otherTop = this.#top.otherPaths?.get(hierarchy);
      for (const line of listings[index]?.split('\n').slice(0, -1) ?? []) {
        const space = line.indexOf(' ');
        const path = posix.join(this.#top.path, line.slice(space + 1));
        const cgroup = found.get(path) ?? { path, hierarchies: [], identity: '' };
        cgroup.hierarchies.push(hierarchy);
        cgroup.identity += `${index}:${line.slice(0, space)} `;
        if (otherTop) setOtherPath(cgroup, hierarchy, otherTop + line.slice(space + 1));
        found.set(path, cgroup);
      }
    });
    return found;
  }

  /** Makes one cgroup of those that are one workload's under different paths. It keeps the path that ranks first. */
  #joinSplitCgroups(found: Map<string, FoundCgroup>): void {
    const earlier = this.#comparisons;
    this.#comparisons = new Map();
    const holdSameProcesses = (left: FoundCgroup, right: FoundCgroup) => {
      const key = left.identity + right.identity;
      const directories = [firstDirectoryOf(left), firstDirectoryOf(right)] as const;
      const result = earlier.get(key)?.result === 'same' ? 'same' : compareMembers(...directories);
      this.#comparisons.set(key, { directories, result });
      return result !== 'different';
    };
    const byName = new Map<string, FoundCgroup[]>();
    const joinedTo = new Map<string, string>();
    for (const cgroup of [...found.values()].sort((left, right) => rankOf(left) - rankOf(right))) {
      const { path } = cgroup;
      if (cgroup.hierarchies.length === this.#top.hierarchies.length) continue;
      const name = posix.basename(path);
      const namesakes = byName.get(name) ?? [];
      const candidates = namesakes.filter((other) => !shareHierarchy(other, cgroup));
      // The children of two that were joined are matched by name alone.
      const parent = joinedTo.get(posix.dirname(path));
      const partner =
        candidates.find((other) => parent && other.path === `${parent}/${name}`) ??
        candidates.find((other) => holdSameProcesses(other, cgroup));
      if (!partner) {
        namesakes.push(cgroup);
        byName.set(name, namesakes);
        continue;
      }
      for (const hierarchy of cgroup.hierarchies)
        setOtherPath(partner, hierarchy, cgroup.otherPaths?.get(hierarchy) ?? path);
      partner.hierarchies.push(...cgroup.hierarchies);
      partner.identity += cgroup.identity;
      joinedTo.set(path, partner.path);
      found.delete(path);
    }
  }

  /** Two cgroups that have once held the same processes stay joined. Any others are compared again. */
  #haveMembersMoved(): boolean {
    return [...this.#comparisons.values()].some(
      ({ directories, result }) => result !== 'same' && compareMembers(...directories) !== result,
    );
  }
}
