import { posix } from 'node:path';
import { directoryOf, type Hierarchy } from '../cgroup/layout.js';
import { ignore } from '../common/promises.js';
import { cgroupBinding } from '../native/cgroup.js';
import type { CgroupLocation } from './cgroup-location.js';

const RESCAN_MS = 1000;

export interface FollowerOwner<Target> {
  add(location: CgroupLocation): Target;
  remove(target: Target): void;
}

interface Found {
  readonly hierarchies: Hierarchy[];
  /** Its inodes, which tell it from an earlier cgroup of the same name. */
  identity: string;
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
  #timer: NodeJS.Timeout | undefined;

  /** Hierarchies but the first are listed only at each `othersEvery` rescans, and while the listings are changing. */
  constructor(top: CgroupLocation, owner: FollowerOwner<Target>, othersEvery = 1) {
    this.#othersEvery = othersEvery;
    this.#top = top;
    this.#directories = top.hierarchies.map((hierarchy) => directoryOf(hierarchy, top.path) ?? '');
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
      .then((listings) => this.#timer && this.#update(listings))
      .catch(ignore);
    this.#timer?.refresh();
  }

  async #list(): Promise<readonly string[]> {
    const list = (directory: string) => cgroupBinding().listCgroups(directory);
    const [first] = this.#directories;
    if (first && --this.#rescansUntilOthers > 0 && (await list(first)) === this.#listings[0])
      return this.#listings;
    this.#rescansUntilOthers = this.#othersEvery;
    return Promise.all(this.#directories.map(list));
  }

  #update(listings: readonly string[]): void {
    if (listings.every((listing, index) => listing === this.#listings[index])) return;
    this.#listings = [];
    this.#rescansUntilOthers = 0;
    const found = this.#parse(listings);
    for (const [path, { identity, target }] of this.#followed) {
      if (found.get(path)?.identity === identity) continue;
      this.#owner.remove(target);
      this.#followed.delete(path);
    }
    for (const [path, { identity, hierarchies }] of found) {
      if (!this.#followed.has(path))
        this.#followed.set(path, { identity, target: this.#owner.add({ path, hierarchies }) });
    }
    this.#listings = listings;
  }

  #parse(listings: readonly string[]): Map<string, Found> {
    const found = new Map<string, Found>();
    this.#top.hierarchies.forEach((hierarchy, index) => {
      for (const line of listings[index]?.split('\n').slice(0, -1) ?? []) {
        const space = line.indexOf(' ');
        const path = posix.join(this.#top.path, line.slice(space + 1));
        const cgroup = found.get(path) ?? { hierarchies: [], identity: '' };
        cgroup.hierarchies.push(hierarchy);
        cgroup.identity += `${index}:${line.slice(0, space)} `;
        found.set(path, cgroup);
      }
    });
    return found;
  }
}
