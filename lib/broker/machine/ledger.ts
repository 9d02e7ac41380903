import type { Resource } from '../../resources/resource.js';
import { Resources } from '../../resources/resources.js';
import { DEFAULT_ROLE } from '../../resources/roles.js';
import { ResourceTally } from '../../resources/tally.js';

export const isShared = ({ volume }: Resource): boolean => volume?.shared === true;
export const unshared = (resources: Resources): Resources => resources.filter((each) => !isShared(each));
export const sum = (all: Iterable<Resources>): Resources => Resources.sum(all);

/** Each shared volume with a count of 1. */
export const distinct = (resources: Resources): Resources => Resources.of(resources);

export const byOwner = (resources: Resources): Map<string, Resources> =>
  resources.groupBy(({ reservation }) => reservation?.role ?? DEFAULT_ROLE);

/** Resources by the role that they are reserved for, so that one role's are found without reading all. */
class Shelves extends Map<string, ResourceTally> {
  change(resources: Resources, operation: 'plus' | 'minus'): void {
    for (const [role, part] of byOwner(resources)) {
      const shelf = this.get(role) ?? new ResourceTally();
      shelf[operation](part);
      if (shelf.isEmpty) this.delete(role);
      else this.set(role, shelf);
    }
  }

  of(role: string): Resources {
    return this.get(role)?.resources ?? Resources.none;
  }

  /** What is unreserved, or reserved for `role` or an ancestor. */
  usableBy(role: string): Resources {
    let usable = this.of(DEFAULT_ROLE);
    if (role === DEFAULT_ROLE) return usable;
    for (let end = role.length; end > 0; end = role.lastIndexOf('/', end - 1))
      usable = usable.plus(this.of(role.slice(0, end)));
    return usable;
  }
}

const reservationsIn = (resources: Resources) =>
  resources.filter(({ reservation }) => reservation?.type === 'dynamic').without('volume');

/** What the host has, and what of it is free. A shared volume is never taken: it can always be offered again. */
export class ResourceLedger {
  readonly #total: ResourceTally;
  readonly #free = new Shelves();
  readonly #shared = new Shelves();
  readonly #reserved = new Shelves();

  constructor(configured: Resources) {
    this.#total = new ResourceTally(configured);
    this.release(configured);
  }

  get total(): Resources {
    return this.#total.resources;
  }

  /** Without the shared volumes. */
  get free(): Resources {
    return sum([...this.#free.values()].map(({ resources }) => resources));
  }

  freeFor(role: string): Resources {
    return this.#free.usableBy(role);
  }

  sharedFor(role: string): Resources {
    return this.#shared.usableBy(role);
  }

  /** What is reserved for this very role and is free, without its volumes. */
  spareOf(role: string): Resource[] {
    return this.#free.get(role)?.withoutVolumes ?? [];
  }

  /** This very role's dynamic reservations, with the disk of their volumes. */
  reservationsOf(role: string): Resources {
    return this.#reserved.of(role);
  }

  /** The part of `wanted` that is not free. */
  lackOf(wanted: Resources): Resources {
    return sum(
      [...byOwner(unshared(wanted))].map(([role, part]) => this.#free.get(role)?.lackOf(part) ?? part),
    );
  }

  take(resources: Resources): void {
    this.#free.change(unshared(resources), 'minus');
  }

  release(resources: Resources): void {
    this.#free.change(unshared(resources), 'plus');
  }

  /** Turns `before`, which must be free, into `after`. */
  convert(before: Resources, after: Resources): void {
    this.take(before);
    for (const [resources, operation] of [
      [before, 'minus'],
      [after, 'plus'],
    ] as const) {
      this.#total[operation](resources);
      this.#shared.change(resources.filter(isShared), operation);
      this.#reserved.change(reservationsIn(resources), operation);
    }
    this.release(after);
  }
}
