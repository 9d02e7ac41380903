import { EventEmitter } from 'node:events';
import { IsometerError, invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import { defer, ignore, keepingAlive } from '../common/promises.js';
import type { ContainerUsage } from '../containers/containerizer.js';
import type { Duration } from '../metrics/units.js';
import { quoted } from '../resources/quoted.js';
import type { Capability, Filters, Operation } from './calls.js';
import type { FrameworkEvent, Offer, OperationResult, TaskStatus } from './events.js';
import { Inbox } from './inbox.js';
import type { Connection } from './machine/connection.js';
import type { BrokerRuntime } from './runtime/runtime.js';

/** A listener gets the same object as the iteration does. */
type FrameworkEvents = { [Event in FrameworkEvent as Event['type']]: [event: Event] };

type OfferNames = Offer | string | readonly (Offer | string)[];

function idsOf(offers: OfferNames): string[] {
  return [offers]
    .flat()
    .map((offer) => checkText(typeof offer === 'object' ? offer?.id : offer, 'an offer or its id'));
}

function checkText(text: unknown, what: string): string {
  if (typeof text === 'string') return text;
  throw invalidArgument(`${quoted(text)} is not ${what}.`);
}

const awaited = <T>(action: () => Promise<T>) => keepingAlive(action());

/**
 * One subscription to a broker: iterate it or listen to it for events. A call takes effect when it is made, and
 * resolves once that is on disk. docs/broker.md is its manual.
 */
export class Framework
  extends EventEmitter<FrameworkEvents>
  implements AsyncIterable<FrameworkEvent>, AsyncDisposable
{
  readonly id: string;
  readonly roles: readonly string[];
  readonly capabilities: readonly Capability[];
  readonly #connection: Connection;
  readonly #runtime: BrokerRuntime;
  readonly #autoAcknowledge: boolean;
  readonly #inbox: Inbox;
  readonly #closed = defer<void>();

  /** @internal */
  constructor(connection: Connection, runtime: BrokerRuntime, autoAcknowledge: boolean) {
    super();
    this.id = connection.framework.id;
    this.roles = [...connection.framework.roles];
    this.capabilities = [...connection.framework.capabilities];
    this.#connection = connection;
    this.#runtime = runtime;
    this.#autoAcknowledge = autoAcknowledge;
    this.#inbox = new Inbox({
      emitter: this as EventEmitter,
      isVoid: ({ type }) => type === 'offer' && !connection.isOpen,
      handled: (event) => this.#handled(event),
    });
  }

  /** Applies the operations in order, and declines what they leave. An invalid one is skipped: see its result. */
  accept(
    offers: OfferNames,
    operations: readonly Operation[],
    filters?: Filters,
  ): Promise<OperationResult[]> {
    return awaited(async () => {
      this.#runtime.requireWritable();
      const { value, deleted } = this.#runtime.tracking(() =>
        this.#connection.accept(idsOf(offers), operations, filters),
      );
      await this.#runtime.settled();
      await deleted.catch(ignore);
      return value;
    });
  }

  decline(offers: OfferNames, filters?: Filters): Promise<void> {
    // The end of a subscription has declined them already.
    return this.#send(() => this.#connection.isOpen && this.#connection.decline(idsOf(offers), filters));
  }

  /** Stops offers for these roles, or for all. */
  suppress(roles?: readonly string[]): Promise<void> {
    return this.#send(() => this.#connection.suppress(roles));
  }

  /** Undoes `suppress`, and forgets what was declined. */
  revive(roles?: readonly string[]): Promise<void> {
    return this.#send(() => this.#connection.revive(roles));
  }

  /** Sends SIGTERM, then SIGKILL. An update tells when the task has ended. */
  kill(taskId: string, options: { killGrace?: Duration } = {}): Promise<void> {
    return this.#send(() => {
      checkOptionNames(options, ['killGrace'], 'the options of kill');
      this.#connection.kill(checkText(taskId, 'a task id'), options.killGrace);
    });
  }

  /** Kills all the tasks of an executor. */
  shutdown(executorId: string): Promise<void> {
    return this.#send(() => this.#connection.shutdown(checkText(executorId, 'an executor id')));
  }

  /** Needed only with `autoAcknowledge: false`. An update that has no `uuid` is ignored. */
  acknowledge(status: Pick<TaskStatus, 'taskId' | 'uuid'>): Promise<void> {
    return this.#send(() => {
      const taskId = checkText(status?.taskId, "an update's task id");
      if (status.uuid !== undefined) this.#connection.acknowledge(taskId, status.uuid);
    });
  }

  /** Asks for an update with the latest state of each of these tasks, or of all. */
  reconcile(taskIds: readonly string[] = []): Promise<void> {
    return this.#send(() =>
      this.#connection.reconcile([taskIds].flat().map((id) => checkText(id, 'a task id'))),
    );
  }

  /** What a running task uses now. */
  async usage(taskId: string): Promise<ContainerUsage> {
    const task = this.#runtime.machine.books.tasks.find(this.id, taskId);
    if (task) return this.#runtime.containerizer.usage(task.containerId);
    throw new IsometerError('UNKNOWN_CONTAINER', `the framework has no task ${quoted(taskId)}.`);
  }

  /** Removes the framework for good, and resolves when its tasks are dead. Its reservations and volumes stay. */
  teardown(): Promise<void> {
    return this.#leave(() => this.#connection.teardown());
  }

  /** Ends the subscription. With no `failoverTimeout`, that is a `teardown`. It can be repeated. */
  disconnect(): Promise<void> {
    return this.#connection.isOpen ? this.#leave(() => this.#connection.disconnect()) : Promise.resolve();
  }

  /** Resolves when the subscription has ended. Those who only listen await this to keep the process alive. */
  wait(): Promise<void> {
    return keepingAlive(this.#closed.promise);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.disconnect();
  }

  /** Ends after the `closed` event. Leaving the loop keeps the subscription, and another loop goes on from there. */
  [Symbol.asyncIterator](): AsyncGenerator<FrameworkEvent, void> {
    return this.#inbox.read();
  }

  /** @internal */
  receive(event: FrameworkEvent): void {
    this.#inbox.put(event);
    if (event.type === 'closed') queueMicrotask(this.#closed.resolve);
  }

  #handled(event: FrameworkEvent): void {
    if (event.type !== 'update' || !this.#autoAcknowledge || !this.#connection.isOpen) return;
    const { taskId, uuid } = event.status;
    if (uuid !== undefined) this.#connection.acknowledge(taskId, uuid);
  }

  #leave(call: () => void): Promise<void> {
    return awaited(async () => {
      call();
      await this.#runtime.settled();
      await this.#runtime.untilAbandonedEnded(this.id);
    });
  }

  #send(call: () => void): Promise<void> {
    return awaited(async () => {
      call();
      await this.#runtime.settled();
    });
  }
}
