// The arithmetic of two resources of one kind.
import { coalesce, subtractRanges } from './ranges.js';
import { type Resource, toThousandths, typeOf } from './resource.js';

export interface CountedResource {
  readonly resource: Resource;
  /** Above 1 only for a volume, which never merges or splits. */
  readonly count: number;
}

/** Equal for two resources that merge, and for two copies of one volume. */
export function kindOf(resource: Resource): string {
  const { name, scalar, reservation, volume, allocationRole } = resource;
  const labels = reservation?.labels?.map(({ key, value }) => JSON.stringify([key, value])).sort();
  return JSON.stringify([
    name,
    typeOf(resource),
    allocationRole,
    reservation && [reservation.type, reservation.role, reservation.principal, labels],
    volume && [volume.id, volume.shared, scalar],
  ]);
}

export const isEmpty = ({ scalar, ranges, set }: Resource): boolean =>
  !(scalar || ranges?.length || set?.length);

/** Entries are handed to callers, and shared between sets of resources. */
export function frozen<T>(value: T): T {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return value;
  for (const field of Object.values(value)) frozen(field);
  return Object.freeze(value);
}

function without(resource: Resource, other: Resource): Resource {
  const { scalar = 0, ranges, set } = resource;
  if (ranges) return { ...resource, ranges: subtractRanges(ranges, other.ranges ?? []) };
  if (set) {
    const others = new Set(other.set);
    return { ...resource, set: set.filter((item) => !others.has(item)) };
  }
  const thousandths = toThousandths(scalar) - toThousandths(other.scalar ?? 0);
  return { ...resource, scalar: Math.max(thousandths, 0) / 1000 };
}

function totalOf(all: readonly Resource[]): Pick<Resource, 'scalar' | 'ranges' | 'set'> {
  if (all[0]?.ranges) return { ranges: coalesce(all.flatMap(({ ranges = [] }) => ranges)) };
  if (all[0]?.set) return { set: [...new Set(all.flatMap(({ set = [] }) => set))].sort() };
  return { scalar: all.reduce((total, { scalar = 0 }) => total + toThousandths(scalar), 0) / 1000 };
}

/** Adds one or more of a kind. Many are added at once, since two at a time would sort their ranges over and over. */
export function add(entries: readonly CountedResource[]): CountedResource {
  const first = entries[0] as CountedResource;
  const { resource } = first;
  if (entries.length === 1) return first;
  if (resource.volume) return { resource, count: entries.reduce((total, { count }) => total + count, 0) };
  return { resource: frozen({ ...resource, ...totalOf(entries.map((each) => each.resource)) }), count: 1 };
}

/** Nothing if nothing is left. */
export function subtract(entry: CountedResource, other: CountedResource): CountedResource | undefined {
  if (entry.resource.volume)
    return entry.count > other.count
      ? { resource: entry.resource, count: entry.count - other.count }
      : undefined;
  const resource = without(entry.resource, other.resource);
  return isEmpty(resource) ? undefined : { resource: frozen(resource), count: 1 };
}

export function covers(entry: CountedResource, other: CountedResource): boolean {
  if (entry === other) return true;
  const { scalar, volume } = other.resource;
  if (scalar === undefined || volume) return subtract(other, entry) === undefined;
  return (entry.resource.scalar ?? 0) >= scalar;
}
