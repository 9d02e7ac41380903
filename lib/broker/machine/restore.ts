import { IsometerError } from '../../common/errors.js';
import { Resources } from '../../resources/resources.js';
import { isTerminal } from '../events.js';
import type { Books } from './books.js';
import { saveReservations } from './conversions.js';
import { recordsOf } from './records.js';
import { awaitFailover } from './subscriptions.js';
import { heldByExecutor } from './tasks.js';

export interface Past {
  readonly records: ReadonlyMap<string, unknown>;
  isRunning(containerId: string): boolean;
}

function requireFree(books: Books, needed: Resources, what: string): void {
  const lacking = books.ledger.lackOf(needed);
  if (lacking.isEmpty) return;
  throw new IsometerError(
    'RECOVERY_FAILED',
    `the resources (${books.context.settings.resources}) no longer cover ${what}: ${lacking} is missing. Start with the earlier resources, and give that up first.`,
  );
}

function reconvert(books: Books, before: Resources, after: Resources, what: string): void {
  requireFree(books, before, what);
  books.ledger.convert(before, after);
}

function restoreTasks(books: Books, { records, isRunning }: Past): void {
  const { tasks } = books;
  const executors = recordsOf(records, 'executor');
  const claims = [
    ...executors.map((executor) => ({
      containerId: executor.containerId,
      held: heldByExecutor(executor),
      add: (fits: boolean) =>
        tasks.addExecutor(fits ? executor : { ...executor, resources: [], keptGpus: [] }),
    })),
    ...recordsOf(records, 'task').map((task) => ({
      containerId: task.containerId,
      held: Resources.from(isTerminal(task.state) ? [] : task.resources),
      add: (fits: boolean) => tasks.add(fits ? task : { ...task, resources: [] }),
    })),
  ];
  for (const { held, add } of claims.filter(({ containerId }) => isRunning(containerId))) {
    requireFree(books, held, 'the running tasks');
    add(true);
  }
  // These are about to be reported as ended, so a host that has shrunk need not cover them.
  for (const { held, add } of claims.filter(({ containerId }) => !isRunning(containerId)))
    add(books.ledger.lackOf(held).isEmpty);
  for (const executor of tasks.executors.values()) tasks.endIfEmpty(executor);
}

/** Fills empty books from what an earlier process stored. */
export function restore(books: Books, past: Past): void {
  const { context, frameworks } = books;
  const { records } = past;
  const reserved = Resources.from(recordsOf(records, 'reservations').flat());
  reconvert(books, reserved.without('reservation'), reserved, 'the reservations');
  // Version 1 has every role's in this one record.
  if (records.has('reservations/dynamic')) {
    context.save('reservations', 'dynamic', null);
    saveReservations(books, reserved);
  }
  const volumes = recordsOf(records, 'volume');
  const volumeResources = Resources.from(volumes.map(({ resource }) => resource));
  reconvert(books, volumeResources.without('volume'), volumeResources, 'the volumes');
  books.volumes.restore(volumes, recordsOf(records, 'destroyed'));

  for (const { id } of recordsOf(records, 'removed')) frameworks.removed.add(id);
  for (const record of recordsOf(records, 'framework')) {
    const member = { record };
    const { expiresAt, failoverTimeoutMs } = record;
    frameworks.members.set(record.id, member);
    const { recoveryTimeoutMs } = context.settings;
    // None could come back while the broker was down, and one that was connected is not to blame for the restart.
    const patience =
      expiresAt === undefined
        ? Math.max(failoverTimeoutMs, recoveryTimeoutMs)
        : Math.max(expiresAt - context.clock.date(), Math.min(failoverTimeoutMs, recoveryTimeoutMs));
    awaitFailover(books, member, patience);
  }
  restoreTasks(books, past);
}
