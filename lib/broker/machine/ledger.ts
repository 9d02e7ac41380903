import type { Resource } from '../../resources/resource.js';
import { Resources } from '../../resources/resources.js';
import { DEFAULT_ROLE } from '../../resources/roles.js';

export const isShared = ({ volume }: Resource): boolean => volume?.shared === true;
export const unshared = (resources: Resources): Resources => resources.filter((each) => !isShared(each));
export const sum = (all: Iterable<Resources>): Resources =>
  [...all].reduce((total, each) => total.plus(each), Resources.none);

/** Each shared volume with a count of 1. */
export const distinct = (resources: Resources): Resources => Resources.of(resources);

const ownerOf = ({ reservation }: Resource) => reservation?.role ?? DEFAULT_ROLE;

/** Resources by the role that they are reserved for, so that one role's are found without reading all. */
class Shelves extends Map<string, Resources> {
  change(resources: Resources, operation: 'plus' | 'minus'): void {
    for (const role of new Set([...resources].map(ownerOf))) {
      const left = (this.get(role) ?? Resources.none)[operation](
        resources.filter((each) => ownerOf(each) === role),
      );
      if (left.isEmpty) this.delete(role);
      else this.set(role, left);
    }
  }

  /** What is unreserved, or reserved for `role` or an ancestor. */
  usableBy(role: string): Resources {
    let usable = this.get(DEFAULT_ROLE) ?? Resources.none;
    if (role === DEFAULT_ROLE) return usable;
    for (let end = role.length; end > 0; end = role.lastIndexOf('/', end - 1))
      usable = usable.plus(this.get(role.slice(0, end)) ?? Resources.none);
    return usable;
  }
}

/** What the host has, and what of it is free. A shared volume is never taken: it can always be offered again. */
export class Ledger {
  #total: Resources;
  readonly #free = new Shelves();
  readonly #shared = new Shelves();

  constructor(configured: Resources) {
    this.#total = configured;
    this.release(configured);
  }

  get total(): Resources {
    return this.#total;
  }

  /** Without the shared volumes. */
  get free(): Resources {
    return sum(this.#free.values());
  }

  freeFor(role: string): Resources {
    return this.#free.usableBy(role);
  }

  sharedFor(role: string): Resources {
    return this.#shared.usableBy(role);
  }

  take(resources: Resources): void {
    this.#free.change(unshared(resources), 'minus');
  }

  release(resources: Resources): void {
    this.#free.change(unshared(resources), 'plus');
  }

  /** The caller has taken `before`, and then holds `after`. */
  convert(before: Resources, after: Resources): void {
    this.#total = this.#total.minus(before).plus(after);
    this.#shared.change(before.filter(isShared), 'minus');
    this.#shared.change(after.filter(isShared), 'plus');
  }
}
