// Reservations and volumes that are made with no framework, and so from no offer.
import { IsometerError, invalidArgument } from '../../common/errors.js';
import { checkOptionNames } from '../../common/options.js';
import { Resources, type ResourcesInput } from '../../resources/resources.js';
import type { NewVolume } from '../calls.js';
import type { OperationResult } from '../events.js';
import type { Books } from './books.js';
import { type Conversion, convert, planConversion, unknownVolume, usersOf } from './conversions.js';
import { sum, unshared } from './ledger.js';
import { nameOf, type VolumeName } from './volumes.js';

/** What no task holds. */
function idle({ ledger, offers }: Books): Resources {
  return unshared(sum([ledger.free, ...[...offers.outstanding.values()].map(({ resources }) => resources)]));
}

/** Rescinds only offers that help, and none if that would not be enough. */
function makeFree(books: Books, wanted: Resources): void {
  const { ledger, offers } = books;
  const needed = unshared(wanted);
  const lacking = needed.minus(idle(books));
  if (!lacking.isEmpty) {
    throw new IsometerError(
      'INSUFFICIENT_RESOURCES',
      `that needs ${needed}, but ${lacking} of it is in use or not on this host. Ask for less, or wait for tasks to end.`,
    );
  }
  for (const offer of [...offers.outstanding.values()]) {
    const missing = needed.minus(ledger.free);
    if (!missing.minus(offer.resources).equals(missing)) offers.rescind(offer);
  }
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
function planVolume(volume: NewVolume, available: Resources) {
  checkOptionNames(
    volume,
    ['role', 'id', 'size', 'containerPath', 'shared', 'principal'],
    'the options of a volume',
  );
  const { role, id, size, containerPath = id, shared, principal } = volume;
  const disk = Resources.from({ disk: size });
  if (disk.isEmpty) throw invalidArgument('a volume needs a size above 0, as in 10GiB.');
  const scalar = disk.amount('disk');
  const reserved = [...available].find(
    (each) =>
      each.name === 'disk' && !each.volume && each.reservation?.role === role && (each.scalar ?? 0) >= scalar,
  );
  const source = reserved ? Resources.of([{ ...reserved, scalar }]) : disk.reservedFor(role, { principal });
  const after = source.asVolume({ id, containerPath, shared, principal });
  return { before: reserved ? source : disk, after, ownsReservation: reserved ? undefined : (true as const) };
}

/** If one is refused, none is made and no offer is rescinded. */
export function createVolumes(books: Books, volumes: readonly NewVolume[]): OperationResult[] {
  let available = idle(books);
  const plans = volumes.map((volume) => {
    const plan = planVolume(volume, available);
    available = available.minus(plan.before);
    return plan;
  });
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
