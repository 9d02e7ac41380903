// A framework's arrival, failover and removal.
import { IsometerError, invalidArgument } from '../../common/errors.js';
import { definedOnly } from '../../common/objects.js';
import { checkOptionNames } from '../../common/options.js';
import { didYouMean } from '../../common/suggest.js';
import { quoted } from '../../resources/quoted.js';
import { checkId, checkLabels, optionalText } from '../../resources/resource.js';
import { checkRole, DEFAULT_ROLE } from '../../resources/roles.js';
import { CAPABILITIES, type Capability, type FrameworkInfo } from '../calls.js';
import type { Books } from './books.js';
import { parseWait } from './check-task.js';
import type { Member } from './frameworks.js';
import type { FrameworkRecord } from './records.js';

const FIELDS = [
  ...[
    'name',
    'id',
    'role',
    'roles',
    'suppressedRoles',
    'capabilities',
    'user',
    'principal',
    'failoverTimeout',
  ],
  ...['labels', 'checkpoint', 'hostname', 'webuiUrl'],
];

function checkList<T>(list: readonly T[], what: string): T[] {
  if (Array.isArray(list)) return [...list];
  throw invalidArgument(`${what} must be a list.`);
}

function checkCapability(capability: Capability): Capability {
  if (CAPABILITIES.includes(capability)) return capability;
  throw invalidArgument(
    `${quoted(capability)} is not a capability.${didYouMean(`${capability}`, CAPABILITIES)}`,
  );
}

function checkRoles({ role, roles }: FrameworkInfo, isMultiRole: boolean): string[] {
  if (isMultiRole && role !== undefined)
    throw invalidArgument('with the MULTI_ROLE capability, give roles, not role.');
  if (!isMultiRole && roles !== undefined)
    throw invalidArgument('roles needs the MULTI_ROLE capability. Add it, or give one role.');
  const all = isMultiRole ? checkList(roles ?? [], 'roles') : [role ?? DEFAULT_ROLE];
  for (const each of all) checkRole(each);
  if (new Set(all).size < all.length) throw invalidArgument('roles has a duplicate.');
  return all;
}

export function checkOwnRoles(framework: FrameworkRecord, roles: readonly string[]): string[] {
  const all = checkList(roles, 'the roles');
  const own = new Set(framework.roles);
  const foreign = all.findIndex((role) => !own.has(role));
  if (foreign < 0) return all;
  throw invalidArgument(`${quoted(all[foreign])} is not one of the framework's roles.`);
}

function checkFramework(info: FrameworkInfo, newId: () => string): FrameworkRecord {
  checkOptionNames(info, FIELDS, 'the options of a framework');
  const { name, id = newId() } = info;
  if (typeof name !== 'string') throw invalidArgument('a framework needs a name.');
  checkId(id, 'framework');
  const capabilities = checkList(info.capabilities ?? [], 'capabilities').map(checkCapability);
  return definedOnly({
    id,
    name,
    roles: checkRoles(info, capabilities.includes('MULTI_ROLE')),
    capabilities,
    user: optionalText(info.user, 'user'),
    principal: optionalText(info.principal, 'principal'),
    checkpoint: info.checkpoint === true,
    hostname: optionalText(info.hostname, 'hostname'),
    webuiUrl: optionalText(info.webuiUrl, 'webuiUrl'),
    labels: checkLabels(info.labels),
    failoverTimeoutMs: parseWait(info.failoverTimeout ?? 0, 'failoverTimeout'),
  });
}

/** Ends the connection, if there is one, and takes back its offers. */
export function hangUp({ allocator, frameworks, offers }: Books, member: Member, error?: string): void {
  const { record } = member;
  member.cancelFailover?.();
  if (!frameworks.send(record.id, definedOnly({ type: 'closed', error }))) return;
  member.connectionId = undefined;
  for (const offer of offers.ownedBy(record.id)) {
    offers.withdraw(offer);
    allocator.allocateSoon();
  }
  allocator.disconnect(record);
}

export function subscribe(
  books: Books,
  info: FrameworkInfo,
): Required<Pick<Member, 'record' | 'connectionId'>> {
  const { context, frameworks, allocator, tasks, updates } = books;
  const record = checkFramework(info, context.newId);
  const suppressedRoles = checkOwnRoles(record, info.suppressedRoles ?? []);
  if (frameworks.removed.has(record.id))
    throw new IsometerError(
      'FRAMEWORK_REMOVED',
      `framework ${quoted(record.id)} has been removed, by a teardown or the end of its failoverTimeout. Subscribe with a new id.`,
    );
  const earlier = frameworks.members.get(record.id);
  const changed = (['principal', 'user', 'checkpoint'] as const).find(
    (key) => earlier?.record[key] !== record[key],
  );
  if (earlier && changed)
    throw invalidArgument(`a framework's ${changed} cannot change. Give the one that it had.`);
  if (earlier) hangUp(books, earlier, 'Framework failed over');
  const connectionId = context.newId();
  frameworks.put({ record, connectionId });
  allocator.connect(record, suppressedRoles);
  if (earlier) for (const task of tasks.of(record.id)) updates.send(task);
  return { record, connectionId };
}

export function remove(books: Books, member: Member): void {
  hangUp(books, member);
  books.frameworks.remove(member.record.id);
  for (const task of books.tasks.of(member.record.id)) books.tasks.abandon(task);
}

/** Removes it unless it subscribes again in time. */
export function awaitFailover(books: Books, member: Member, milliseconds: number): void {
  member.cancelFailover = books.context.after(Math.max(milliseconds, 0), () => remove(books, member));
}

export function disconnect(books: Books, member: Member): void {
  const { failoverTimeoutMs } = member.record;
  if (failoverTimeoutMs === 0) {
    remove(books, member);
    return;
  }
  hangUp(books, member);
  member.record = { ...member.record, expiresAt: books.context.clock.date() + failoverTimeoutMs };
  books.frameworks.put(member);
  awaitFailover(books, member, failoverTimeoutMs);
}

/** For a subscription that the broker could not store. Its framework is not to blame, and gets time as after a restart. */
export function postpone(books: Books, member: Member): void {
  hangUp(books, member);
  awaitFailover(
    books,
    member,
    Math.max(member.record.failoverTimeoutMs, books.context.settings.recoveryTimeoutMs),
  );
}
