// The arithmetic of two resources of one kind.
import { coalesce, subtractRanges } from './ranges.js';
import { type Resource, toThousandths, typeOf } from './resource.js';

export interface Entry {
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

function combine(resource: Resource, other: Resource, sign: 1 | -1): Resource {
  const { scalar = 0, ranges, set } = resource;
  if (ranges) {
    const others = other.ranges ?? [];
    return {
      ...resource,
      ranges: sign > 0 ? coalesce([...ranges, ...others]) : subtractRanges(ranges, others),
    };
  }
  if (set) {
    const others = new Set(other.set);
    const own = set.filter((item) => !others.has(item));
    return { ...resource, set: sign > 0 ? [...own, ...others].sort() : own };
  }
  const thousandths = toThousandths(scalar) + sign * toThousandths(other.scalar ?? 0);
  return { ...resource, scalar: Math.max(thousandths, 0) / 1000 };
}

export function add(entry: Entry, other: Entry): Entry {
  if (entry.resource.volume) return { resource: entry.resource, count: entry.count + other.count };
  return { resource: frozen(combine(entry.resource, other.resource, 1)), count: 1 };
}

/** Nothing if nothing is left. */
export function subtract(entry: Entry, other: Entry): Entry | undefined {
  if (entry.resource.volume)
    return entry.count > other.count
      ? { resource: entry.resource, count: entry.count - other.count }
      : undefined;
  const resource = combine(entry.resource, other.resource, -1);
  return isEmpty(resource) ? undefined : { resource: frozen(resource), count: 1 };
}

export function covers(entry: Entry, other: Entry): boolean {
  if (entry === other) return true;
  const { scalar, volume } = other.resource;
  if (scalar === undefined || volume) return subtract(other, entry) === undefined;
  return (entry.resource.scalar ?? 0) >= scalar;
}
