// RESERVE, UNRESERVE, CREATE and DESTROY, as far as they are the same for frameworks and operators.
import { IsometerError, invalidArgument } from '../../common/errors.js';
import { quoted } from '../../resources/quoted.js';
import type { Resource } from '../../resources/resource.js';
import { Resources, type VolumeResource } from '../../resources/resources.js';
import type { OperationResult } from '../events.js';
import type { Books } from './books.js';
import { byOwner, sum } from './ledger.js';
import { holds, keyOf, nameOf, repeatedIn, type VolumeName } from './volumes.js';

export type ConversionType = 'reserve' | 'unreserve' | 'create' | 'destroy';

export interface Conversion {
  readonly before: Resources;
  readonly after: Resources;
}

/** A role's directory has to fit in one file name. */
const LONGEST_ROLE_BYTES = 255;

export const describeVolume = ({ role, id }: VolumeName): string =>
  `volume ${quoted(id)} of role ${quoted(role)}`;

export function requireEach(
  resources: Resources,
  isValid: (resource: Resource) => unknown,
  fault: string,
): void {
  const invalid = [...resources].find((each) => !isValid(each));
  if (invalid) throw invalidArgument(`${Resources.of([invalid])} ${fault}.`);
}

/** The running and pending tasks, and the executors, that have a volume. */
export function usersOf({ tasks }: Books, name: VolumeName) {
  return [...tasks.live.values(), ...tasks.executors.values()].filter(({ resources }) =>
    holds(resources, name),
  );
}

export function unknownVolume(name: VolumeName): IsometerError {
  return new IsometerError('UNKNOWN_VOLUME', `there is no ${describeVolume(name)}.`);
}

const volumeExists = (name: VolumeName) =>
  new IsometerError('VOLUME_EXISTS', `${describeVolume(name)} exists already. Choose another id.`);

function checkNewVolume({ volumes }: Books, resource: VolumeResource): void {
  const name = nameOf(resource);
  if (volumes.find(name)) throw volumeExists(name);
  if (resource.volume.readOnly)
    throw invalidArgument(`${describeVolume(name)} cannot be created read-only. A task may ask for it so.`);
  if (Buffer.byteLength(name.role) > LONGEST_ROLE_BYTES)
    throw invalidArgument(
      `${describeVolume(name)}: a role with volumes has ${LONGEST_ROLE_BYTES} bytes at most.`,
    );
}

function checkIdleVolume(books: Books, resource: VolumeResource): void {
  const name = nameOf(resource);
  const existing = books.volumes.find(name)?.resource;
  if (!existing) throw unknownVolume(name);
  if (!Resources.of([existing]).equals(Resources.of([resource])))
    throw invalidArgument(
      `${describeVolume(name)} is ${Resources.of([existing])}. Give it as it was offered.`,
    );
  const { length } = usersOf(books, name);
  if (length === 0) return;
  throw new IsometerError(
    'VOLUME_IN_USE',
    `${describeVolume(name)} is in use by ${length} running or pending task${length > 1 ? 's' : ''}. Destroy it when no task uses it.`,
  );
}

/** Throws the reason if it is invalid. It does not ask whether the caller holds `before`. */
export function planConversion(books: Books, type: ConversionType, resources: Resources): Conversion {
  if (resources.isEmpty) throw invalidArgument(`there is nothing to ${type}. Give some resources.`);
  if (type === 'reserve' || type === 'unreserve') {
    requireEach(
      resources,
      ({ volume }) => !volume,
      `is a volume, so it cannot be ${type}d. Destroy it first`,
    );
    requireEach(
      resources,
      ({ reservation }) => reservation?.type === 'dynamic',
      'is not dynamically reserved',
    );
    const plain = resources.without('reservation');
    return type === 'reserve' ? { before: plain, after: resources } : { before: resources, after: plain };
  }
  requireEach(resources, ({ volume }) => volume, 'is not a persistent volume');
  const plain = resources.without('volume');
  const named = resources.toJSON() as VolumeResource[];
  if (type === 'create') {
    for (const each of named) checkNewVolume(books, each);
    const repeated = repeatedIn(named.map(nameOf));
    if (repeated) throw volumeExists(repeated);
    return { before: plain, after: resources };
  }
  if (named.length > resources.volumes.length) throw invalidArgument('a volume is named twice.');
  for (const each of named) checkIdleVolume(books, each);
  return { before: resources, after: plain };
}

/** Stores the dynamic reservations of each role that some of `changed` is reserved for. */
export function saveReservations({ context, ledger }: Books, changed: Resources): void {
  for (const role of byOwner(changed.filter(({ reservation }) => reservation?.type === 'dynamic')).keys()) {
    const reserved = ledger.reservationsOf(role);
    context.save('reservations', `of ${role}`, reserved.isEmpty ? null : [...reserved]);
  }
}

/** Carries out a conversion of free resources. Every offer that holds a volume of `before` is rescinded first. */
export function convert(
  books: Books,
  { before, after }: Conversion,
  result: OperationResult,
  ownsReservation?: true,
) {
  const { ledger, offers, volumes } = books;
  const doomed = before.volumes.map(nameOf);
  const keys = new Set(doomed.map(keyOf));
  for (const offer of keys.size > 0 ? [...offers.outstanding.values()] : [])
    if (offer.resources.volumes.some((each) => keys.has(keyOf(nameOf(each))))) offers.rescind(offer);
  ledger.convert(before, after);
  saveReservations(books, sum([before, after]));
  for (const volume of doomed.flatMap((name) => volumes.find(name) ?? [])) volumes.destroy(volume);
  for (const resource of after.volumes) volumes.create(resource, result, ownsReservation);
}
