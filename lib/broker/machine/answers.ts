// ACCEPT and DECLINE.
import { IsometerError, invalidArgument } from '../../common/errors.js';
import { checkOptionNames } from '../../common/options.js';
import { quoted } from '../../resources/quoted.js';
import type { Resources } from '../../resources/resources.js';
import type { Filters, Operation, TaskInfo } from '../calls.js';
import type { OperationResult, TaskReason, TaskState } from '../events.js';
import { AcceptedOffers } from './accepted-offers.js';
import type { Books } from './books.js';
import { parseWait, resourcesFor } from './check-task.js';
import { type ConversionType, convert, planConversion, requireEach } from './conversions.js';
import { launchGroup, launchTask } from './launch.js';
import { isShared, sum } from './ledger.js';
import type { Outstanding } from './offers.js';
import type { FrameworkRecord } from './records.js';

const DEFAULT_REFUSAL_MS = 5000;
const LONGEST_REFUSAL_MS = 365 * 86_400_000;

const FIELDS: Readonly<Record<Operation['type'], readonly string[]>> = {
  reserve: ['resources', 'id'],
  unreserve: ['resources', 'id'],
  create: ['volumes', 'id'],
  destroy: ['volumes', 'id'],
  launch: ['tasks'],
  launchGroup: ['executor', 'tasks'],
};

function parseRefusal(filters: Filters): number {
  checkOptionNames(filters, ['refuseFor'], 'the filters');
  const { refuseFor = DEFAULT_REFUSAL_MS } = filters;
  if (typeof refuseFor === 'number' && !(refuseFor >= 0)) return DEFAULT_REFUSAL_MS;
  return Math.min(parseWait(refuseFor, 'refuseFor'), LONGEST_REFUSAL_MS);
}

/** A call that is not made of operations is refused whole, and its offers stay. */
function checkShapes(operations: readonly Operation[]): void {
  const types = Object.keys(FIELDS);
  if (!Array.isArray(operations)) throw invalidArgument('the operations must be a list.');
  for (const operation of operations as readonly Operation[]) {
    if (!types.includes(operation?.type))
      throw invalidArgument(
        `${quoted(operation?.type)} is not a type of operation. The choices are: ${types.join(', ')}.`,
      );
    checkOptionNames(
      operation,
      ['type', ...FIELDS[operation.type], 'fault'],
      `the fields of ${operation.type}`,
    );
    if (isLaunch(operation) && !Array.isArray(operation.tasks))
      throw invalidArgument(`${operation.type} needs a list of tasks.`);
  }
}

const isLaunch = (operation: Operation) => operation.type === 'launch' || operation.type === 'launchGroup';

/** The message of the refusal that `action` throws, if any. */
function faultOf(action: () => void): string | undefined {
  try {
    action();
  } catch (error) {
    if (error instanceof IsometerError) return error.message;
    throw error;
  }
}

function refuseTasks(
  { context, updates }: Books,
  frameworkId: string,
  tasks: readonly TaskInfo[],
  news: { state: TaskState; reason: TaskReason; message: string },
): void {
  for (const task of tasks) {
    context.count(`refused ${news.state}`);
    updates.tell(frameworkId, typeof task?.id === 'string' ? task.id : '', news);
  }
}

function checkRights({ framework, role }: AcceptedOffers, type: ConversionType, resources: Resources): void {
  const { principal, capabilities } = framework;
  const isOwn = (owner: string | undefined) => principal === undefined || owner === principal;
  const notOwn = `does not have the framework's principal, ${quoted(principal)}`;
  if (type === 'reserve') {
    requireEach(
      resources,
      (each) => each.reservation?.role === role,
      `is not for the offer's role, ${quoted(role)}`,
    );
    requireEach(resources, (each) => isOwn(each.reservation?.principal), notOwn);
  }
  if (type !== 'create') return;
  requireEach(resources, (each) => isOwn(each.volume?.principal), notOwn);
  if (!capabilities.includes('SHARED_RESOURCES'))
    requireEach(
      resources,
      (each) => !isShared(each),
      'is shared, which needs the SHARED_RESOURCES capability',
    );
}

/** Returns why it, or the first invalid task of it, was skipped. */
function apply(
  books: Books,
  pool: AcceptedOffers,
  operation: Operation,
  result: OperationResult,
): string | undefined {
  const attempt = (action: () => void) => operation.fault ?? faultOf(action);
  const attemptLaunch = (tasks: readonly TaskInfo[], reason: TaskReason, action: () => void) => {
    const message = attempt(action);
    if (message !== undefined)
      refuseTasks(books, pool.frameworkId, tasks, { state: 'TASK_ERROR', reason, message });
    return message;
  };
  if (operation.type === 'launch') {
    return operation.tasks
      .map((task) => attemptLaunch([task], 'REASON_TASK_INVALID', () => launchTask(books, pool, task)))
      .find((fault) => fault !== undefined);
  }
  if (operation.type === 'launchGroup') {
    const { executor, tasks } = operation;
    return attemptLaunch(tasks, 'REASON_TASK_GROUP_INVALID', () => launchGroup(books, pool, executor, tasks));
  }
  return attempt(() => {
    const resources = resourcesFor(
      pool.role,
      'volumes' in operation ? operation.volumes : operation.resources,
    );
    const conversion = planConversion(books, operation.type, resources);
    checkRights(pool, operation.type, resources);
    pool.require([conversion.before]);
    convert(books, conversion, result);
    pool.convert(conversion);
    result.converted = conversion.after;
  });
}

/** `attempt` returns the fault, if there is one. */
function conclude(
  { context, frameworks }: Books,
  framework: FrameworkRecord,
  operation: Operation,
  attempt: (result: OperationResult) => string | undefined,
): OperationResult {
  const id = isLaunch(operation) ? undefined : operation.id;
  const result: OperationResult = { ...(id !== undefined && { id }), state: 'OPERATION_FINISHED' };
  const message = attempt(result);
  if (message !== undefined) Object.assign(result, { state: 'OPERATION_ERROR', message });
  if (id !== undefined) frameworks.send(framework.id, { type: 'operation', result });
  else if (message !== undefined && !isLaunch(operation))
    context.emit({
      type: 'warn',
      message: `framework ${quoted(framework.name)} cannot ${operation.type}: ${message}`,
    });
  return result;
}

function faultOfOffers(ids: readonly string[], own: readonly Outstanding[]): string | undefined {
  if (ids.length === 0) return 'No offer was named';
  if (new Set(ids).size < ids.length) return 'An offer was named twice';
  if (own.length < ids.length)
    return `Offer ${quoted(ids.find((id, index) => own[index]?.id !== id))} is no longer valid, or is not this framework's`;
  return own.some(({ role }) => role !== own[0]?.role) ? 'The offers are of more than one role' : undefined;
}

export function accept(
  books: Books,
  framework: FrameworkRecord,
  offerIds: readonly string[],
  operations: readonly Operation[],
  filters: Filters,
): OperationResult[] {
  const { allocator, offers, context } = books;
  const refusalMs = parseRefusal(filters);
  checkShapes(operations);
  context.count(operations.length > 0 ? 'accepts' : 'declines');
  const own = offers.ownedBy(framework.id, offerIds);
  const message = faultOfOffers(offerIds, own);
  for (const offer of own) offers.withdraw(offer);
  if (message !== undefined || !own[0]) {
    const state = framework.capabilities.includes('PARTITION_AWARE') ? 'TASK_DROPPED' : 'TASK_LOST';
    const tasks = operations.flatMap((operation) => (isLaunch(operation) ? operation.tasks : []));
    refuseTasks(books, framework.id, tasks, {
      state,
      reason: 'REASON_INVALID_OFFERS',
      message: `${message}`,
    });
    return operations.map((operation) => conclude(books, framework, operation, () => message));
  }
  const pool = new AcceptedOffers(framework, own[0].role, sum(own.map(({ resources }) => resources)));
  const results = operations.map((operation) =>
    conclude(books, framework, operation, (result) => apply(books, pool, operation, result)),
  );
  allocator.refuse(pool, pool.left, refusalMs);
  // With no filter and no change, a prompt offer would come straight back, and spin.
  if (refusalMs > 0 || pool.changed) allocator.allocateSoon();
  return results;
}

export function decline(
  books: Books,
  frameworkId: string,
  offerIds: readonly string[],
  filters: Filters,
): void {
  const { allocator, offers, context } = books;
  const refusalMs = parseRefusal(filters);
  context.count('declines');
  const own = offers.ownedBy(frameworkId, offerIds);
  for (const offer of own) offers.withdraw(offer);
  for (const role of new Set(own.map((offer) => offer.role))) {
    const refused = sum(own.filter((offer) => offer.role === role).map(({ resources }) => resources));
    allocator.refuse({ frameworkId, role }, refused, refusalMs);
    if (refusalMs > 0) allocator.allocateSoon();
  }
}
