import { toThousandths } from '../../resources/resource.js';
import type { Resources } from '../../resources/resources.js';
import { ResourceTally } from '../../resources/tally.js';

/** The host's total of each scalar, in thousandths. Reservations and volumes do not change it. */
export type Capacity = ReadonlyMap<string, number>;

export function capacityOf(total: Resources): Capacity {
  const byName = total.filter(({ scalar }) => scalar !== undefined).groupBy(({ name }) => name);
  return new Map(Array.from(byName, ([name, part]) => [name, toThousandths(part.amount(name))]));
}

/** What a role, or a framework in a role, has in offers and tasks: its standing in dominant resource fairness. */
export class DominantShare {
  name: string;
  dominant = 0;
  /** How many offers it has had. */
  allocations = 0;
  readonly held = new ResourceTally();
  readonly #capacity: Capacity;
  readonly #weight: number;

  constructor(name: string, capacity: Capacity, weight = 1) {
    this.name = name;
    this.#capacity = capacity;
    this.#weight = weight;
  }

  change(resources: Resources, operation: 'plus' | 'minus'): void {
    this.held[operation](resources);
    this.dominant = 0;
    for (const [name, total] of this.#capacity) {
      // One division, so that equal fractions tie exactly.
      const share = toThousandths(this.held.amount(name)) / (total * this.#weight);
      this.dominant = Math.max(this.dominant, share);
    }
  }
}

/** Negative if `a` is to be offered first. */
export const compareShares = (a: DominantShare, b: DominantShare): number =>
  a.dominant - b.dominant ||
  a.allocations - b.allocations ||
  (a.name < b.name ? -1 : a.name > b.name ? 1 : 0);
