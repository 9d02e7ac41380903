import type { ResourcesInput } from '../../resources/resources.js';
import type { FrameworkInfo, NewVolume } from '../calls.js';
import type { OperationResult } from '../events.js';
import { type Books, emptyBooks } from './books.js';
import { Connection } from './connection.js';
import type { Surroundings } from './context.js';
import type { ContainerEnding } from './last-update.js';
import { changeReservation, createVolumes, destroyVolume, dropFailedVolumes } from './operator.js';
import { recordsOf, type TaskRecord, type Verdict, type VolumeRecord } from './records.js';
import { type Past, restore } from './restore.js';
import { hangUp, subscribe } from './subscriptions.js';
import type { VolumeName } from './volumes.js';

const NO_PAST: Past = { records: new Map(), isRunning: () => false };

/** The broker's rules, with no I/O. Each call, and each timer, commits at most one batch. */
export class StateMachine {
  readonly books: Books;

  /** If it throws, it has committed nothing. */
  constructor(surroundings: Surroundings, past = NO_PAST) {
    const { agentId } = recordsOf(past.records, 'broker')[0] ?? { agentId: surroundings.newId() };
    this.books = emptyBooks(surroundings, agentId);
    const { context, allocator } = this.books;
    try {
      restore(this.books, past);
    } catch (error) {
      context.stopTimers();
      throw error;
    }
    this.#turn(() => {
      context.save('broker', 'identity', { agentId });
      allocator.start();
    });
  }

  subscribe(info: FrameworkInfo): Connection {
    const { record, connectionId } = this.#turn(() => subscribe(this.books, info));
    return new Connection(this.books, record, connectionId);
  }

  reserve(resources: ResourcesInput): void {
    this.#turn(() => changeReservation(this.books, 'reserve', resources));
  }

  unreserve(resources: ResourcesInput): void {
    this.#turn(() => changeReservation(this.books, 'unreserve', resources));
  }

  createVolumes(volumes: readonly NewVolume[]): OperationResult[] {
    return this.#turn(() => createVolumes(this.books, volumes));
  }

  destroyVolume(name: VolumeName): void {
    this.#turn(() => destroyVolume(this.books, name));
  }

  volumeMade(volume: VolumeRecord, succeeded: boolean): void {
    this.#turn(() => {
      this.books.volumes.made(volume, succeeded);
      dropFailedVolumes(this.books);
    });
  }

  /** Nothing of it is at its path any more. */
  volumeDeleted(volume: VolumeRecord): void {
    this.#turn(() => this.books.volumes.deleted(volume));
  }

  starting(containerId: string): void {
    this.#withTask(containerId, (task) => this.books.tasks.starting(task));
  }

  running(containerId: string, pid: number | undefined): void {
    this.#withTask(containerId, (task) => this.books.tasks.running(task, pid));
  }

  overran(containerId: string, verdict: Verdict): void {
    this.#withTask(containerId, (task) => this.books.tasks.stop(task, verdict, 0));
  }

  /** For a group's container, any of its tasks that are left end with it. */
  ended(containerId: string, ending: ContainerEnding): void {
    const { tasks } = this.books;
    this.#turn(() => {
      const [task, executor] = [tasks.live.get(containerId), tasks.executors.get(containerId)];
      if (task) tasks.ended(task, ending);
      if (executor) {
        const fault = ending.fault ?? { during: 'launch', message: 'Its executor ended before it started' };
        for (const left of tasks.liveIn(executor)) tasks.ended(left, { fault });
        tasks.executorEnded(executor, ending);
      }
      dropFailedVolumes(this.books);
    });
  }

  /** Ends every subscription, as a restart would: no framework is removed. */
  close(): void {
    this.books.context.stopTimers();
    this.#turn(() => {
      for (const member of this.books.frameworks.members.values()) hangUp(this.books, member);
    });
  }

  #withTask(containerId: string, action: (task: TaskRecord) => void): void {
    const task = this.books.tasks.live.get(containerId);
    if (task) this.#turn(() => action(task));
  }

  #turn<T>(action: () => T): T {
    return this.books.context.turn(action);
  }
}
