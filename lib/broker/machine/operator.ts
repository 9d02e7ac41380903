// Reservations and volumes that are made with no framework, and so from no offer.
import { IsometerError, invalidArgument } from '../../common/errors.js';
import { checkOptionNames } from '../../common/options.js';
import { Resources, type ResourcesInput } from '../../resources/resources.js';
import { ResourceTally } from '../../resources/tally.js';
import type { NewVolume } from '../calls.js';
import type { OperationResult } from '../events.js';
import type { Books } from './books.js';
import { type Conversion, convert, planConversion, unknownVolume, usersOf } from './conversions.js';
import { byOwner, sum, unshared } from './ledger.js';
import { nameOf, type VolumeName } from './volumes.js';

/** Rescinds only offers that help, and none if that would not be enough. */
function makeFree({ ledger, offers }: Books, wanted: Resources): void {
  let missing = ledger.lackOf(wanted);
  if (missing.isEmpty) return;
  const helpful = [...offers.outstanding.values()].filter(({ resources }) => {
    const before = missing;
    missing = missing.minus(resources);
    return !missing.equals(before);
  });
  if (!missing.isEmpty) {
    throw new IsometerError(
      'INSUFFICIENT_RESOURCES',
      `that needs ${unshared(wanted)}, but ${missing} of it is in use or not on this host. Ask for less, or wait for tasks to end.`,
    );
  }
  for (const offer of helpful) offers.rescind(offer);
}

/** Gives what is reserved for a role and that no task holds, without volumes. Each role's is looked up once. */
function idleReservations({ ledger, offers }: Books): (role: string) => ResourceTally {
  const known = new Map<string, ResourceTally>();
  const inOffers = [...offers.outstanding.values()].map(({ resources }) =>
    [...resources].filter((each) => !each.volume),
  );
  const offered = byOwner(Resources.of(inOffers.flat()));
  return (role) => {
    const idle =
      known.get(role) ??
      new ResourceTally(Resources.of([...ledger.spareOf(role), ...(offered.get(role) ?? [])]));
    known.set(role, idle);
    return idle;
  };
}

function carryOut(books: Books, conversion: Conversion, ownsReservation?: true): OperationResult {
  const result: OperationResult = { state: 'OPERATION_FINISHED', converted: conversion.after };
  makeFree(books, conversion.before);
  convert(books, conversion, result, ownsReservation);
  books.allocator.allocateSoon();
  return result;
}

/** Text such as `cpus(db):1` reads as a static reservation, and here means a dynamic one. */
function asDynamic(resources: Resources): Resources {
  return Resources.of(
    resources
      .toJSON()
      .map((each) =>
        each.reservation ? { ...each, reservation: { ...each.reservation, type: 'dynamic' } } : each,
      ),
  );
}

export function changeReservation(books: Books, type: 'reserve' | 'unreserve', input: ResourcesInput): void {
  const resources = asDynamic(Resources.from(input).without('allocationRole'));
  carryOut(books, planConversion(books, type, resources));
}

/** It takes disk that is reserved for the role, and otherwise reserves some. */
function planVolume(volume: NewVolume, idleOf: (role: string) => ResourceTally) {
  checkOptionNames(
    volume,
    ['role', 'id', 'size', 'containerPath', 'shared', 'principal'],
    'the options of a volume',
  );
  const { role, id, size, containerPath = id, shared, principal } = volume;
  const disk = Resources.from({ disk: size });
  if (disk.isEmpty) throw invalidArgument('a volume needs a size above 0, as in 10GiB.');
  const scalar = disk.amount('disk');
  const reserved = idleOf(role).withoutVolumes.find(
    (each) => each.name === 'disk' && each.reservation && (each.scalar ?? 0) >= scalar,
  );
  const source = reserved ? Resources.of([{ ...reserved, scalar }]) : disk.reservedFor(role, { principal });
  if (reserved) idleOf(role).minus(source);
  const after = source.asVolume({ id, containerPath, shared, principal });
  return { before: reserved ? source : disk, after, ownsReservation: reserved ? undefined : (true as const) };
}

/** If one is refused, none is made and no offer is rescinded. */
export function createVolumes(books: Books, volumes: readonly NewVolume[]): OperationResult[] {
  const idleOf = idleReservations(books);
  const plans = volumes.map((volume) => planVolume(volume, idleOf));
  planConversion(books, 'create', sum(plans.map(({ after }) => after)));
  makeFree(books, sum(plans.map(({ before }) => before)));
  return plans.map((plan) => carryOut(books, plan, plan.ownsReservation));
}

/** Disk that `createVolume` reserved is unreserved again. */
export function destroyVolume(books: Books, name: VolumeName): void {
  checkOptionNames(name, ['role', 'id'], 'the fields that name a volume');
  const volume = books.volumes.find(name);
  if (!volume) throw unknownVolume(name);
  const { before, after } = planConversion(books, 'destroy', Resources.of([volume.resource]));
  carryOut(books, { before, after: volume.ownsReservation ? after.without('reservation') : after });
}

export function dropFailedVolumes(books: Books): void {
  for (const { resource } of books.volumes.failed)
    if (usersOf(books, nameOf(resource)).length === 0) destroyVolume(books, nameOf(resource));
}
