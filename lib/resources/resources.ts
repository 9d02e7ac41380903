import { add, covers, type Entry, frozen, isEmpty, kindOf, subtract } from './entry.js';
import { type Amounts, readResources } from './input.js';
import { parseJson } from './json-form.js';
import { type Reservation, type Resource, toThousandths, type Volume } from './resource.js';
import { formatResource } from './text-form.js';

/** Mesos's text or JSON form, amounts by name, or a list of entries. */
export type ResourcesInput = Resources | string | Amounts | readonly Resource[];

export type VolumeResource = Resource & {
  readonly scalar: number;
  readonly reservation: Reservation;
  readonly volume: Volume;
};

export const isVolume = (resource: Resource): resource is VolumeResource => resource.volume !== undefined;

function merge(entries: Map<string, Entry>, kind: string, entry: Entry): void {
  const held = entries.get(kind);
  entries.set(kind, held ? add(held, entry) : entry);
}

/** An immutable set of resources, with Mesos's arithmetic: scalars are exact to a thousandth. */
export class Resources implements Iterable<Resource> {
  static readonly none: Resources = new Resources(new Map());

  readonly #entries: ReadonlyMap<string, Entry>;

  private constructor(entries: ReadonlyMap<string, Entry>) {
    this.#entries = entries;
  }

  /** Throws INVALID_ARGUMENT with the reason. */
  static from(input: ResourcesInput): Resources {
    return input instanceof Resources ? input : Resources.of(readResources(input));
  }

  /** @internal From a list in Mesos's JSON form that is already parsed. */
  static fromJson(list: unknown): Resources {
    return Resources.from(parseJson(list));
  }

  /** @internal From entries that are known to be valid and in normal form. */
  static of(resources: Iterable<Resource>): Resources {
    const entries = new Map<string, Entry>();
    for (const resource of resources) {
      if (!isEmpty(resource)) merge(entries, kindOf(resource), { resource: frozen(resource), count: 1 });
    }
    return new Resources(entries);
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  /** The persistent volumes, each once. */
  get volumes(): VolumeResource[] {
    return [...this].filter(isVolume);
  }

  /** The total of a scalar over all reservations. A shared volume counts once. */
  amount(name: string): number {
    let thousandths = 0;
    for (const { resource } of this.#entries.values()) {
      if (resource.name === name) thousandths += toThousandths(resource.scalar ?? 0);
    }
    return thousandths / 1000;
  }

  plus(other: ResourcesInput): Resources {
    const added = Resources.from(other);
    if (this.isEmpty || added.isEmpty) return this.isEmpty ? added : this;
    const entries = new Map(this.#entries);
    for (const [kind, entry] of added.#entries) merge(entries, kind, entry);
    return new Resources(entries);
  }

  /** Never leaves a negative amount. */
  minus(other: ResourcesInput): Resources {
    const entries = new Map(this.#entries);
    for (const [kind, taken] of Resources.from(other).#entries) {
      const held = entries.get(kind);
      const left = held && subtract(held, taken);
      if (left) entries.set(kind, left);
      else entries.delete(kind);
    }
    return new Resources(entries);
  }

  /** Reserved and unreserved resources are different ones here. `find` takes either. */
  contains(other: ResourcesInput): boolean {
    for (const [kind, wanted] of Resources.from(other).#entries) {
      const held = this.#entries.get(kind);
      if (!held || !covers(held, wanted)) return false;
    }
    return true;
  }

  equals(other: ResourcesInput): boolean {
    const resources = Resources.from(other);
    return this.contains(resources) && resources.contains(this);
  }

  filter(keep: (resource: Resource) => boolean): Resources {
    let kept: Map<string, Entry> | undefined;
    for (const [kind, { resource }] of this.#entries) {
      if (keep(resource)) continue;
      kept ??= new Map(this.#entries);
      kept.delete(kind);
    }
    return kept ? new Resources(kept) : this;
  }

  /** The part of these that gives `wanted`, or nothing. What is wanted unreserved is taken from reservations first. */
  find(wanted: ResourcesInput): Resources | undefined {
    const all = Resources.from(wanted);
    let found = all.filter(({ reservation }) => reservation !== undefined);
    if (!this.contains(found)) return undefined;
    let missing = all.minus(found);
    const sources = [...this.minus(found)].filter((resource) => !resource.volume);
    for (const source of sources.sort((a, b) => Number(!a.reservation) - Number(!b.reservation))) {
      const { reservation, allocationRole, ...plain } = source;
      const left = missing.minus(Resources.of([plain]));
      for (const { scalar, ranges, set } of missing.minus(left))
        found = found.plus(
          Resources.of([{ ...source, ...(ranges ? { ranges } : set ? { set } : { scalar }) }]),
        );
      missing = left;
    }
    return missing.isEmpty ? found : undefined;
  }

  /** The same amounts, dynamically reserved for `role`. */
  reservedFor(role: string, details: Pick<Reservation, 'principal' | 'labels'> = {}): Resources {
    const reservation: Reservation = { type: 'dynamic', role, ...details };
    return Resources.from(this.toJSON().map((resource) => ({ ...resource, reservation })));
  }

  /** This reserved disk, as the volume that a `create` operation would make of it. */
  asVolume(volume: Volume): Resources {
    return Resources.from(this.toJSON().map((resource) => ({ ...resource, volume })));
  }

  /** @internal Every entry without one of its details. */
  without(detail: 'reservation' | 'volume' | 'allocationRole'): Resources {
    if (![...this].some((resource) => resource[detail] !== undefined)) return this;
    return Resources.of(this.toJSON().map(({ [detail]: _, ...rest }) => rest as Resource));
  }

  /** Gives a shared volume once, whatever its count. */
  *[Symbol.iterator](): Iterator<Resource> {
    for (const { resource } of this.#entries.values()) yield resource;
  }

  /** A list that `from` reads back. A shared volume is repeated by its count. */
  toJSON(): Resource[] {
    return [...this.#entries.values()].flatMap(({ resource, count }) =>
      Array<Resource>(count).fill(resource),
    );
  }

  toString(): string {
    return this.toJSON().map(formatResource).join(';');
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Resources { ${this} }`;
  }
}
