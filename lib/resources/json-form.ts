// Mesos's JSON form. On input `null` means absent, and unknown keys are ignored.
import { invalidArgument } from '../common/errors.js';
import { definedOnly } from '../common/objects.js';
import { quoted } from './quoted.js';
import { type Label, type Reservation, type Resource, typeOf, type Volume } from './resource.js';
import { DEFAULT_ROLE } from './roles.js';

interface ReservationJson {
  type?: 'STATIC' | 'DYNAMIC';
  role?: string;
  principal?: string;
  labels?: { labels: readonly Label[] };
}

export interface ResourceJson {
  name: string;
  type: 'SCALAR' | 'RANGES' | 'SET';
  scalar?: { value: number };
  ranges?: { range: { begin: number; end: number }[] };
  set?: { item: readonly string[] };
  role?: string;
  reservation?: ReservationJson;
  reservations?: ReservationJson[];
  disk?: {
    persistence: { id: string; principal?: string };
    volume: { container_path: string; mode: 'RW' | 'RO' };
  };
  shared?: Record<string, never>;
  allocation_info?: { role: string };
}

type Fields = Readonly<Record<string, unknown>>;

function objectAt(value: unknown, what: string): Fields | undefined {
  if (value == null) return undefined;
  if (typeof value !== 'object' || Array.isArray(value)) throw invalidArgument(`${what} must be an object.`);
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}

function listAt(value: unknown, what: string): readonly unknown[] {
  if (value == null || Array.isArray(value)) return value ?? [];
  throw invalidArgument(`${what} must be a list.`);
}

function objectsAt(value: unknown, what: string): Fields[] {
  return listAt(value, what).map((each) => objectAt(each, `each of ${what}`) ?? {});
}

/** Protobuf's JSON may write a number as a string, and has no other way to write NaN. */
const numberAt = (value: unknown) => (typeof value === 'string' && value.trim() ? Number(value) : value);

function readValue(json: Fields, where: string): Fields {
  const type = typeof json.type === 'string' ? json.type : '';
  if (!['SCALAR', 'RANGES', 'SET'].includes(type))
    throw invalidArgument(`${where}: type must be SCALAR, RANGES or SET.`);
  const key = type.toLowerCase();
  const value = objectAt(json[key], `${where}: ${key}`);
  if (!value || ['scalar', 'ranges', 'set'].some((other) => other !== key && other in json))
    throw invalidArgument(`${where}: its type is ${type}, so it needs "${key}" and no other value.`);
  if (type === 'SCALAR') return { scalar: numberAt(value.value) ?? Number.NaN };
  if (type === 'SET') return { set: listAt(value.item, `${where}: set.item`) };
  const ranges = objectsAt(value.range, `${where}: ranges.range`);
  return { ranges: ranges.map(({ begin, end }) => [numberAt(begin), numberAt(end)]) };
}

function readDetails({ principal, labels }: Fields, where: string): Fields {
  return { principal, labels: objectsAt(objectAt(labels, `${where}: labels`)?.labels, `${where}: labels`) };
}

function readReservation(json: Fields, where: string): Fields | undefined {
  const [reservation, ...refinements] = objectsAt(json.reservations, `${where}: reservations`);
  const dynamic = objectAt(json.reservation, `${where}: reservation`);
  if (!reservation) {
    const { role = DEFAULT_ROLE } = json;
    if (dynamic) return { type: 'dynamic', role, ...readDetails(dynamic, where) };
    return role === DEFAULT_ROLE ? undefined : { type: 'static', role };
  }
  const { type, role } = reservation;
  if (refinements.length > 0)
    throw invalidArgument(`${where}: a reservation cannot be refined. Give one entry in reservations.`);
  if (type !== 'STATIC' && type !== 'DYNAMIC')
    throw invalidArgument(`${where}: a reservation's type must be STATIC or DYNAMIC.`);
  if ((json.role ?? role) !== role || (dynamic && type === 'STATIC'))
    throw invalidArgument(`${where}: role and reservations disagree. Give one of them.`);
  return { type: type.toLowerCase(), role, ...readDetails(reservation, where) };
}

function readVolume(json: Fields, where: string): Fields | undefined {
  const disk = objectAt(json.disk, `${where}: disk`);
  const persistence = objectAt(disk?.persistence, `${where}: disk.persistence`);
  const volume = objectAt(disk?.volume, `${where}: disk.volume`);
  const shared = objectAt(json.shared, `${where}: shared`) !== undefined;
  if (disk?.source) throw invalidArgument(`${where}: disk.source is not supported. Leave it out.`);
  if (shared && !persistence) throw invalidArgument(`${where}: only a persistent volume can be shared.`);
  if (!persistence && !volume) return undefined;
  if (!persistence || !volume)
    throw invalidArgument(`${where}: a volume needs both disk.persistence and disk.volume.`);
  const { container_path: containerPath, host_path: hostPath, mode = 'RW' } = volume;
  if (hostPath !== undefined) throw invalidArgument(`${where}: a persistent volume cannot have a host_path.`);
  if (mode !== 'RW' && mode !== 'RO') throw invalidArgument(`${where}: a volume's mode must be RW or RO.`);
  return {
    id: persistence.id,
    principal: persistence.principal,
    containerPath,
    readOnly: mode === 'RO',
    shared,
  };
}

/** Reads the structure only, in either reservation form: `checkResources` judges the values. */
export function parseJson(list: unknown): Resource[] {
  return objectsAt(list, 'resources').map((json) => {
    const where = `resource ${quoted(json.name ?? '')}`;
    if (json.revocable) throw invalidArgument(`${where}: revocable resources are not supported.`);
    return {
      name: json.name,
      ...readValue(json, where),
      reservation: readReservation(json, where),
      volume: readVolume(json, where),
      allocationRole: objectAt(json.allocation_info, `${where}: allocation_info`)?.role,
    } as Resource;
  });
}

/** `role` is the old form. `reservations` is the new, for frameworks with RESERVATION_REFINEMENT. */
export type ReservationForm = 'role' | 'reservations';

function writeReservation(
  reservation: Reservation | undefined,
  form: ReservationForm,
): Partial<ResourceJson> {
  if (!reservation) return form === 'role' ? { role: DEFAULT_ROLE } : {};
  const { type, role, principal, labels } = reservation;
  const details = definedOnly({ principal, labels: labels && { labels } });
  if (form === 'role') return { role, ...(type === 'dynamic' && { reservation: details }) };
  return { reservations: [{ type: type === 'static' ? 'STATIC' : 'DYNAMIC', role, ...details }] };
}

function writeVolume({ id, principal, containerPath, readOnly, shared }: Volume): Partial<ResourceJson> {
  return {
    disk: {
      persistence: definedOnly({ id, principal }),
      volume: { container_path: containerPath, mode: readOnly ? 'RO' : 'RW' },
    },
    ...(shared && { shared: {} }),
  };
}

const TYPE_NAMES = { scalar: 'SCALAR', ranges: 'RANGES', set: 'SET' } as const;

/** `allocationRole` is for an offer's resources, which each name the offer's role. */
export function toResourceJson(
  resources: Iterable<Resource>,
  { form = 'role', allocationRole }: { form?: ReservationForm; allocationRole?: string } = {},
): ResourceJson[] {
  return Array.from(resources, (resource) => {
    const {
      name,
      scalar,
      ranges,
      set,
      reservation,
      volume,
      allocationRole: role = allocationRole,
    } = resource;
    return {
      name,
      type: TYPE_NAMES[typeOf(resource)],
      ...(scalar !== undefined && { scalar: { value: scalar } }),
      ...(ranges && { ranges: { range: ranges.map(([begin, end]) => ({ begin, end })) } }),
      ...(set && { set: { item: set } }),
      ...writeReservation(reservation, form),
      ...(volume && writeVolume(volume)),
      ...(role !== undefined && { allocation_info: { role } }),
    };
  });
}
