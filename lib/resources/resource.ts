// One entry of a set of resources, and what makes it valid.
import { invalidArgument } from '../common/errors.js';
import { definedOnly } from '../common/objects.js';
import { checkOptionNames } from '../common/options.js';
import { parseGpuCount } from './limits.js';
import { quoted } from './quoted.js';
import { coalesce, type Range, sizeOfRanges } from './ranges.js';
import { checkRole, DEFAULT_ROLE } from './roles.js';

export interface Label {
  readonly key: string;
  readonly value?: string;
}

export interface Reservation {
  /** A static one is part of the host's configuration. A dynamic one is made and undone by operations. */
  readonly type: 'static' | 'dynamic';
  readonly role: string;
  readonly principal?: string;
  readonly labels?: readonly Label[];
}

/** `containerPath` and `readOnly` say how one task uses the volume. They do not make it another volume. */
export interface Volume {
  readonly id: string;
  /** Where it appears, relative to the sandbox. */
  readonly containerPath: string;
  readonly readOnly?: boolean;
  readonly shared?: boolean;
  readonly principal?: string;
}

/** It has exactly one of `scalar`, `ranges` and `set`. `mem` and `disk` are in MB. */
export interface Resource {
  readonly name: string;
  readonly scalar?: number;
  readonly ranges?: readonly Range[];
  readonly set?: readonly string[];
  readonly reservation?: Reservation;
  /** Only on reserved `disk`. */
  readonly volume?: Volume;
  /** @internal The role that it is offered to, as Mesos's JSON has it. */
  readonly allocationRole?: string;
}

export const BYTES_PER_MB = 2 ** 20;
const ALWAYS_SCALAR = ['cpus', 'mem', 'disk', 'gpus'];
/** Thousandths of it, and their sums, are still exact. */
const LARGEST_SCALAR = 1e12;
const LONGEST_ID_BYTES = 255;
const VALUE_TYPES = ['scalar', 'ranges', 'set'] as const;

export const toThousandths = (scalar: number): number => Math.round(scalar * 1000);

export const typeOf = ({ ranges, set }: Resource) => (ranges ? 'ranges' : set ? 'set' : 'scalar');

/** The rule for the ids of volumes, tasks and executors. */
export function checkId(id: unknown, what: string): asserts id is string {
  if (typeof id === 'string' && Buffer.byteLength(id) <= LONGEST_ID_BYTES) {
    if (/^[^/\\\p{Cc}\p{Cs}]+$/u.test(id) && id !== '.' && id !== '..') return;
  }
  throw invalidArgument(
    `${quoted(id)} is not a valid ${what} id. Give 1 to ${LONGEST_ID_BYTES} bytes with no slash, backslash or control character, other than "." and "..".`,
  );
}

function checkScalar(name: string, scalar: unknown): number {
  const refuse = (fault: string) => invalidArgument(`resource ${quoted(name)}: ${quoted(scalar)} ${fault}.`);
  if (typeof scalar !== 'number' || Number.isNaN(scalar)) throw refuse('is not a number');
  if (scalar < 0) throw refuse('is negative');
  if (scalar > LARGEST_SCALAR) throw refuse(`is too large. The most is ${LARGEST_SCALAR}`);
  if (name === 'gpus') parseGpuCount(scalar, 'resource "gpus"');
  const thousandths = toThousandths(scalar);
  if (scalar > 0 && thousandths === 0) throw refuse('rounds to 0. The least is 0.001');
  return thousandths / 1000;
}

const isEnd = (end: unknown) => Number.isSafeInteger(end) && (end as number) >= 0;

export function checkRange(name: string, range: Range): Range {
  if (!Array.isArray(range) || range.length !== 2 || !range.every(isEnd))
    throw invalidArgument(`resource ${quoted(name)}: a range needs two ends, each an unsigned integer.`);
  if (range[0] <= range[1]) return range;
  throw invalidArgument(`resource ${quoted(name)}: the range ${range.join('-')} begins after it ends.`);
}

function checkRanges(name: string, ranges: readonly Range[]): Range[] {
  if (!Array.isArray(ranges))
    throw invalidArgument(`resource ${quoted(name)}: ranges must be a list, as in [[31000, 31005]].`);
  const joined = coalesce(ranges.map((range) => checkRange(name, range)));
  if (sizeOfRanges(joined) === sizeOfRanges(ranges)) return joined;
  throw invalidArgument(`resource ${quoted(name)}: its ranges overlap.`);
}

function checkSet(name: string, set: readonly string[]): string[] {
  if (!Array.isArray(set) || !set.every((item) => typeof item === 'string'))
    throw invalidArgument(`resource ${quoted(name)}: a set must be a list of strings.`);
  if (new Set(set).size === set.length) return set.toSorted();
  throw invalidArgument(`resource ${quoted(name)}: its set repeats an item.`);
}

export function optionalText(text: unknown, what: string): string | undefined {
  if (text === undefined || typeof text === 'string') return text;
  throw invalidArgument(`${what} must be a string.`);
}

export function checkLabels(labels: readonly Label[] = []): Label[] | undefined {
  if (!Array.isArray(labels) || !labels.every((label) => typeof label?.key === 'string'))
    throw invalidArgument('labels must be a list of { key, value }.');
  const copies = labels.map(({ key, value }) => definedOnly({ key, value: optionalText(value, 'a label') }));
  return copies.length > 0 ? copies : undefined;
}

function checkReservation(reservation: Reservation): Reservation {
  checkOptionNames(reservation, ['type', 'role', 'principal', 'labels'], 'the fields of a reservation');
  const { type, role } = reservation;
  checkRole(role);
  if (role === DEFAULT_ROLE) throw invalidArgument('nothing can be reserved for "*". Name a role.');
  if (type === 'static') return { type, role };
  if (type !== 'dynamic') throw invalidArgument(`a reservation's type must be "static" or "dynamic".`);
  const principal = optionalText(reservation.principal, "a reservation's principal");
  return definedOnly({ type, role, principal, labels: checkLabels(reservation.labels) });
}

function checkContainerPath(id: string, path: unknown): string {
  const refuse = (fault: string) =>
    invalidArgument(`volume ${quoted(id)}: the path ${quoted(path)} ${fault}. Give one such as "data".`);
  if (typeof path !== 'string') throw refuse('is not a string');
  const parts = path.split('/').filter((part) => part !== '' && part !== '.');
  if (path.startsWith('/') || parts.includes('..')) throw refuse('leaves the sandbox');
  if (parts.length === 0) throw refuse('is the sandbox itself');
  if (/[\p{Cc}\p{Cs}]/u.test(path)) throw refuse('holds a control character');
  if (path.length > 1024 || parts.some((part) => Buffer.byteLength(part) > 255)) throw refuse('is too long');
  if (['stdout', 'stderr', 'containers'].includes(parts[0] ?? ''))
    throw refuse('is one that the sandbox uses');
  return parts.join('/');
}

function checkVolume(volume: Volume, { name, scalar, reservation }: Resource): Volume {
  checkOptionNames(
    volume,
    ['id', 'containerPath', 'readOnly', 'shared', 'principal'],
    'the fields of a volume',
  );
  const { id, readOnly = false, shared = false } = volume;
  checkId(id, 'volume');
  if (name !== 'disk' || !reservation)
    throw invalidArgument(`volume ${quoted(id)}: only reserved disk can be a volume. Reserve it for a role.`);
  if (!scalar) throw invalidArgument(`volume ${quoted(id)}: its size must be above 0.`);
  if (typeof readOnly !== 'boolean' || typeof shared !== 'boolean')
    throw invalidArgument(`volume ${quoted(id)}: readOnly and shared must be true or false.`);
  return definedOnly({
    id,
    containerPath: checkContainerPath(id, volume.containerPath),
    readOnly: readOnly || undefined,
    shared: shared || undefined,
    principal: optionalText(volume.principal, "a volume's principal"),
  });
}

const FIELDS = ['name', ...VALUE_TYPES, 'reservation', 'volume', 'allocationRole'];

/** Gives a copy in normal form. */
function checkResource(resource: Resource): Resource {
  checkOptionNames(resource, FIELDS, 'the fields of a resource');
  const { name, scalar, ranges, set, reservation, volume, allocationRole } = resource;
  if (typeof name !== 'string' || name === '') throw invalidArgument('a resource needs a name.');
  if (VALUE_TYPES.filter((type) => resource[type] !== undefined).length !== 1)
    throw invalidArgument(`resource ${quoted(name)} needs exactly one of scalar, ranges and set.`);
  if (ALWAYS_SCALAR.includes(name) && scalar === undefined)
    throw invalidArgument(`resource ${quoted(name)} must be a scalar.`);
  if (allocationRole !== undefined) checkRole(allocationRole);
  return definedOnly({
    name,
    ...(scalar !== undefined && { scalar: checkScalar(name, scalar) }),
    ...(ranges !== undefined && { ranges: checkRanges(name, ranges) }),
    ...(set !== undefined && { set: checkSet(name, set) }),
    ...(reservation !== undefined && { reservation: checkReservation(reservation) }),
    ...(volume !== undefined && { volume: checkVolume(volume, resource) }),
    allocationRole,
  });
}

/** Gives copies in normal form. Empty entries are kept. */
export function checkResources(resources: readonly Resource[]): Resource[] {
  const checked = resources.map(checkResource);
  const types = new Map<string, string>();
  for (const resource of checked) {
    const [type, earlier = type] = [typeOf(resource), types.get(resource.name)];
    if (type !== earlier)
      throw invalidArgument(`resource ${quoted(resource.name)} is given both as ${earlier} and as ${type}.`);
    types.set(resource.name, type);
  }
  return checked;
}
