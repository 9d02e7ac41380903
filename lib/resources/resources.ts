import { add, type CountedResource, covers, frozen, isEmpty, kindOf, subtract } from './entry.js';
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

function merged(
  all: Iterable<readonly [kind: string, entry: CountedResource]>,
): Map<string, CountedResource> {
  const byKind = new Map<string, CountedResource[]>();
  for (const [kind, entry] of all) if (!byKind.get(kind)?.push(entry)) byKind.set(kind, [entry]);
  return new Map(Array.from(byKind, ([kind, entries]) => [kind, add(entries)]));
}

/** An immutable set of resources, with Mesos's arithmetic: scalars are exact to a thousandth. */
export class Resources implements Iterable<Resource> {
  static readonly none: Resources = new Resources(new Map());

  readonly #entries: ReadonlyMap<string, CountedResource>;

  private constructor(entries: ReadonlyMap<string, CountedResource>) {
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
    const present = [...resources].filter((resource) => !isEmpty(resource));
    return new Resources(merged(present.map((each) => [kindOf(each), { resource: frozen(each), count: 1 }])));
  }

  /** @internal By kind. The map must not change afterwards. */
  static ofEntries(entries: ReadonlyMap<string, CountedResource>): Resources {
    return new Resources(entries);
  }

  /** @internal In one pass, however many they are. */
  static sum(all: Iterable<Resources>): Resources {
    const parts = [...all].filter(({ isEmpty }) => !isEmpty);
    if (parts.length <= 1) return parts[0] ?? Resources.none;
    return new Resources(merged(parts.flatMap((part) => [...part.#entries])));
  }

  /** @internal By kind. */
  get entries(): ReadonlyMap<string, CountedResource> {
    return this.#entries;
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
    for (const [kind, entry] of added.#entries) {
      const held = entries.get(kind);
      entries.set(kind, held ? add([held, entry]) : entry);
    }
    return new Resources(entries);
  }

  /** Never leaves a negative amount. */
  minus(other: ResourcesInput): Resources {
    const taken = Resources.from(other).#entries;
    const entries = new Map<string, CountedResource>();
    for (const [kind, held] of this.#entries) {
      const less = taken.get(kind);
      const left = less ? subtract(held, less) : held;
      if (left) entries.set(kind, left);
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
    let kept: Map<string, CountedResource> | undefined;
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
    const reserved = all.filter(({ reservation }) => reservation !== undefined);
    if (!this.contains(reserved)) return undefined;
    const missing = new Map(all.minus(reserved).#entries);
    const found: Resource[] = [];
    const sources = [...this.minus(reserved)].filter((resource) => !resource.volume);
    for (const source of sources.sort((a, b) => Number(!a.reservation) - Number(!b.reservation))) {
      const { reservation, allocationRole, ...plain } = source;
      const kind = kindOf(plain);
      const needed = missing.get(kind);
      if (!needed) continue;
      const left = subtract(needed, { resource: plain, count: 1 });
      const taken = left ? subtract(needed, left) : needed;
      if (taken) found.push({ ...source, ...taken.resource });
      if (left) missing.set(kind, left);
      else missing.delete(kind);
    }
    return missing.size === 0 ? reserved.plus(Resources.of(found)) : undefined;
  }

  /** @internal */
  groupBy(keyOf: (resource: Resource) => string): Map<string, Resources> {
    const groups = new Map<string, Map<string, CountedResource>>();
    for (const [kind, entry] of this.#entries) {
      const key = keyOf(entry.resource);
      groups.set(key, (groups.get(key) ?? new Map()).set(kind, entry));
    }
    return new Map(Array.from(groups, ([key, entries]) => [key, new Resources(entries)]));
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
