import { add, type CountedResource, covers, subtract } from './entry.js';
import { type Resource, toThousandths } from './resource.js';
import { Resources } from './resources.js';

/** A set of resources that changes in place. A change costs only its own size, where `Resources` copies the whole. */
export class ResourceTally {
  readonly #entries = new Map<string, CountedResource>();
  /** Those that are not volumes, which are few. */
  readonly #plain = new Map<string, Resource>();
  readonly #thousandths = new Map<string, number>();
  #snapshot: Resources | undefined;

  constructor(initial = Resources.none) {
    this.plus(initial);
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  /** All that it holds now. */
  get resources(): Resources {
    this.#snapshot ??= Resources.ofEntries(new Map(this.#entries));
    return this.#snapshot;
  }

  get withoutVolumes(): Resource[] {
    return [...this.#plain.values()];
  }

  /** As `Resources.amount`. */
  amount(name: string): number {
    return (this.#thousandths.get(name) ?? 0) / 1000;
  }

  plus(added: Resources): void {
    for (const [kind, entry] of added.entries) {
      const held = this.#entries.get(kind);
      this.#put(kind, held, held ? add([held, entry]) : entry);
    }
  }

  /** Never leaves a negative amount. */
  minus(taken: Resources): void {
    for (const [kind, entry] of taken.entries) {
      const held = this.#entries.get(kind);
      if (held) this.#put(kind, held, subtract(held, entry));
    }
  }

  /** The part of `wanted` that it does not hold. */
  lackOf(wanted: Resources): Resources {
    const lacking = new Map<string, CountedResource>();
    for (const [kind, entry] of wanted.entries) {
      const held = this.#entries.get(kind);
      const lack = held ? !covers(held, entry) && subtract(entry, held) : entry;
      if (lack) lacking.set(kind, lack);
    }
    return Resources.ofEntries(lacking);
  }

  #put(kind: string, before: CountedResource | undefined, after: CountedResource | undefined): void {
    const { name, volume } = ((before ?? after) as CountedResource).resource;
    const change = toThousandths(after?.resource.scalar ?? 0) - toThousandths(before?.resource.scalar ?? 0);
    this.#thousandths.set(name, (this.#thousandths.get(name) ?? 0) + change);
    this.#snapshot = undefined;
    if (after) this.#entries.set(kind, after);
    else this.#entries.delete(kind);
    if (after && !volume) this.#plain.set(kind, after.resource);
    else this.#plain.delete(kind);
  }
}
