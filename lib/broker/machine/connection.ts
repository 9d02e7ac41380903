import { IsometerError } from '../../common/errors.js';
import type { Duration } from '../../metrics/units.js';
import type { Filters, Operation } from '../calls.js';
import type { OperationResult } from '../events.js';
import { accept, decline } from './answers.js';
import type { Books } from './books.js';
import { parseWait } from './check-task.js';
import type { Member } from './frameworks.js';
import type { FrameworkRecord } from './records.js';
import { checkOwnRoles, disconnect, postpone, remove } from './subscriptions.js';

/** The calls of one subscription. They reach only its framework's offers and tasks, and throw once it has ended. */
export class Connection {
  readonly id: string;
  readonly framework: FrameworkRecord;
  readonly #books: Books;

  constructor(books: Books, framework: FrameworkRecord, id: string) {
    this.#books = books;
    this.framework = framework;
    this.id = id;
  }

  get isOpen(): boolean {
    return this.#books.frameworks.members.get(this.framework.id)?.connectionId === this.id;
  }

  accept(
    offerIds: readonly string[],
    operations: readonly Operation[],
    filters: Filters = {},
  ): OperationResult[] {
    return this.#turn(() => accept(this.#books, this.framework, offerIds, operations, filters));
  }

  decline(offerIds: readonly string[], filters: Filters = {}): void {
    this.#turn(() => decline(this.#books, this.framework.id, offerIds, filters));
  }

  suppress(roles: readonly string[] = []): void {
    this.#turn(() => {
      for (const holder of this.#inRoles(roles)) this.#books.allocator.suppress(holder);
    }, 'suppressions');
  }

  revive(roles: readonly string[] = []): void {
    this.#turn(() => {
      for (const holder of this.#inRoles(roles)) this.#books.allocator.revive(holder);
    }, 'revives');
  }

  kill(taskId: string, killGrace?: Duration): void {
    const { tasks } = this.#books;
    this.#turn(() => {
      const graceMs = killGrace === undefined ? undefined : parseWait(killGrace, 'killGrace');
      const task = tasks.find(this.framework.id, taskId);
      if (task) tasks.stop(task, { cause: 'kill' }, graceMs);
      else this.#tellState(taskId);
    }, 'kills');
  }

  /** Kills every task of a group's container, or the task that has this id. */
  shutdown(executorId: string): void {
    const { tasks } = this.#books;
    this.#turn(() => {
      const executor = tasks.findExecutor(this.framework.id, executorId);
      if (executor) tasks.saveExecutor(Object.assign(executor, { ending: true }));
      for (const task of tasks.of(this.framework.id))
        if (task.executorId === executorId)
          tasks.stop(task, { cause: 'kill', message: 'Its executor was shut down' });
    });
  }

  acknowledge(taskId: string, uuid: string): void {
    const { tasks, context } = this.#books;
    this.#turn(() => {
      const task = tasks.find(this.framework.id, taskId);
      context.count(
        task && tasks.acknowledge(task, uuid) ? 'valid acknowledgements' : 'invalid acknowledgements',
      );
    }, 'acknowledgements');
  }

  reconcile(taskIds: readonly string[] = []): void {
    this.#turn(() => {
      const all = () => this.#books.tasks.of(this.framework.id).map(({ id }) => id);
      for (const taskId of taskIds.length > 0 ? taskIds : all()) this.#tellState(taskId);
    }, 'reconciliations');
  }

  teardown(): void {
    this.#turn((member) => remove(this.#books, member));
  }

  /** Does nothing if it has ended already. */
  disconnect(): void {
    if (this.isOpen) this.#turn((member) => disconnect(this.#books, member));
  }

  /** Ends it, and keeps the framework and its tasks for another try. */
  postpone(): void {
    if (this.isOpen) this.#turn((member) => postpone(this.#books, member));
  }

  #tellState(taskId: string): void {
    const { tasks, updates } = this.#books;
    const { id, capabilities } = this.framework;
    const reason = 'REASON_RECONCILIATION';
    const task = tasks.find(id, taskId);
    const unknown = capabilities.includes('PARTITION_AWARE') ? 'TASK_UNKNOWN' : 'TASK_LOST';
    const termination = structuredClone(task?.updates.at(-1)?.termination);
    if (task) updates.tell(id, task, { state: task.state, reason, termination });
    else
      updates.tell(id, taskId, { state: unknown, reason, message: 'The framework has no task of this id' });
  }

  #inRoles(roles: readonly string[]) {
    const named = checkOwnRoles(this.framework, roles);
    return (named.length > 0 ? named : this.framework.roles).map((role) => ({
      frameworkId: this.framework.id,
      role,
    }));
  }

  #turn<T>(action: (member: Member) => T, counter?: string): T {
    const { frameworks, context } = this.#books;
    const member = frameworks.members.get(this.framework.id);
    if (!member || !this.isOpen)
      throw new IsometerError('CLOSED', 'the subscription has ended. Subscribe again.');
    if (counter) context.count(counter);
    return context.turn(() => action(member));
  }
}
