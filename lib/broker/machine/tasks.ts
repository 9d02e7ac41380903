import { rootOf } from '../../containers/ids.js';
import { Resources } from '../../resources/resources.js';
import { toContainerResources } from '../../resources/to-container.js';
import { isTerminal } from '../events.js';
import type { Allocator } from './allocator.js';
import type { Cancel, Context } from './context.js';
import type { Frameworks } from './frameworks.js';
import { type ContainerEnding, lastUpdate } from './last-update.js';
import { sum } from './ledger.js';
import type { ExecutorRecord, TaskRecord, Verdict } from './records.js';
import type { News, Updates } from './updates.js';
import { keyOf as volumeKeyOf } from './volumes.js';

/** Ids hold no slash. */
const keyOf = (frameworkId: string, id: string) => `${frameworkId}/${id}`;

export const heldByExecutor = ({ resources, keptGpus }: ExecutorRecord): Resources =>
  Resources.of([...resources, ...keptGpus]);

/** Tasks and the executors of groups, from their launch until their last update is acknowledged. */
export class Tasks {
  /** By container id: those that hold resources. */
  readonly live = new Map<string, TaskRecord>();
  /** By container id. */
  readonly executors = new Map<string, ExecutorRecord>();
  readonly #known = new Map<string, TaskRecord>();
  readonly #escalations = new Map<TaskRecord, Cancel>();
  readonly #context: Context;
  readonly #frameworks: Frameworks;
  readonly #allocator: Allocator;
  readonly #updates: Updates;

  constructor(context: Context, frameworks: Frameworks, allocator: Allocator, updates: Updates) {
    this.#context = context;
    this.#frameworks = frameworks;
    this.#allocator = allocator;
    this.#updates = updates;
  }

  find(frameworkId: string, taskId: string): TaskRecord | undefined {
    return this.#known.get(keyOf(frameworkId, taskId));
  }

  all(): TaskRecord[] {
    return [...this.#known.values()];
  }

  of(frameworkId: string): TaskRecord[] {
    return this.all().filter((task) => task.frameworkId === frameworkId);
  }

  findExecutor(frameworkId: string, id: string): ExecutorRecord | undefined {
    return [...this.executors.values()].find((each) => each.frameworkId === frameworkId && each.id === id);
  }

  /** The live tasks that have each volume, by its key. */
  byVolume(): Map<string, TaskRecord[]> {
    const users = new Map<string, TaskRecord[]>();
    for (const task of this.live.values())
      for (const key of task.volumes.map(volumeKeyOf))
        if (!users.get(key)?.push(task)) users.set(key, [task]);
    return users;
  }

  liveIn({ containerId }: ExecutorRecord): TaskRecord[] {
    return [...this.live.values()].filter((task) => rootOf(task.containerId) === containerId);
  }

  /** All that a group's container is to hold. */
  resourcesIn(executor: ExecutorRecord): Resources {
    return sum([
      heldByExecutor(executor),
      ...this.liveIn(executor).map(({ resources }) => Resources.of(resources)),
    ]);
  }

  /** Takes its resources, unless it has ended. A recovered one that was being killed is killed again. */
  add(task: TaskRecord): void {
    this.#known.set(keyOf(task.frameworkId, task.id), task);
    this.#save(task);
    if (isTerminal(task.state)) return;
    this.live.set(task.containerId, task);
    this.#allocator.grant(task, Resources.of(task.resources));
    if (task.killAt !== undefined) this.#signal(task, task.killAt - this.#context.clock.date());
  }

  addExecutor(executor: ExecutorRecord): void {
    this.executors.set(executor.containerId, executor);
    this.#allocator.grant(executor, heldByExecutor(executor));
    this.saveExecutor(executor);
  }

  saveExecutor(executor: ExecutorRecord): void {
    this.#context.save('executor', executor.containerId, executor);
  }

  starting(task: TaskRecord): void {
    if (task.state === 'TASK_STAGING') this.#report(task, { state: 'TASK_STARTING' });
  }

  running(task: TaskRecord, pid: number | undefined): void {
    this.starting(task);
    task.pid ??= pid;
    if (task.state === 'TASK_STARTING') this.#report(task, { state: 'TASK_RUNNING' });
  }

  /** A second call can shorten the grace period, and changes nothing else. */
  stop(task: TaskRecord, verdict: Verdict, graceMs = task.killGraceMs): void {
    const killAt = this.#context.clock.date() + graceMs;
    if (isTerminal(task.state) || (task.killAt ?? Number.POSITIVE_INFINITY) <= killAt) return;
    const isFirst = task.verdict === undefined;
    task.verdict ??= verdict;
    task.killAt = killAt;
    this.#save(task);
    if (isFirst && verdict.cause === 'kill' && this.#frameworks.has(task.frameworkId, 'TASK_KILLING_STATE'))
      this.#report(task, { state: 'TASK_KILLING' });
    this.#signal(task, graceMs, isFirst);
  }

  ended(task: TaskRecord, ending: ContainerEnding): void {
    // After a restart, its end can be the first that is heard of it.
    if (ending.termination?.status !== undefined) this.running(task, undefined);
    this.#escalations.get(task)?.();
    this.#escalations.delete(task);
    this.live.delete(task.containerId);
    this.#allocator.recover(task, Resources.of(task.resources));
    this.#allocator.allocateSoon();
    const news = lastUpdate(task, ending, this.#frameworks.has(task.frameworkId, 'PARTITION_AWARE'));
    this.#context.count(news.state);
    if (news.reason === 'REASON_CONTAINER_LAUNCH_FAILED') this.#context.count('launch errors');
    this.#report(task, news);
    const executor = this.executors.get(rootOf(task.containerId));
    if (executor) this.#leaveGroup(task, executor);
    else this.#context.count('executors ended');
  }

  /** Its tasks have ended already. */
  executorEnded(executor: ExecutorRecord, { termination }: ContainerEnding): void {
    this.executors.delete(executor.containerId);
    this.#context.save('executor', executor.containerId, null);
    this.#context.count('executors ended');
    this.#allocator.recover(executor, heldByExecutor(executor));
    this.#allocator.allocateSoon();
    this.#frameworks.send(executor.frameworkId, {
      type: 'executorEnded',
      executorId: executor.id,
      termination,
    });
  }

  endIfEmpty(executor: ExecutorRecord): boolean {
    if (this.liveIn(executor).length > 0) return false;
    executor.ending = true;
    this.saveExecutor(executor);
    this.#context.emit({ type: 'destroy', containerId: executor.containerId });
    return true;
  }

  acknowledge(task: TaskRecord, uuid: string): boolean {
    const awaited = this.#updates.acknowledge(task, uuid);
    if (awaited) this.#save(task);
    return awaited;
  }

  /** For a task whose framework has been removed. */
  abandon(task: TaskRecord): void {
    this.#updates.discard(task);
    this.stop(task, { cause: 'kill' });
    this.#save(task);
  }

  #leaveGroup(task: TaskRecord, executor: ExecutorRecord): void {
    const gpus = task.resources.filter(({ name }) => name === 'gpus');
    executor.keptGpus = [...Resources.of([...executor.keptGpus, ...gpus])];
    this.#allocator.grant(executor, Resources.of(gpus));
    this.saveExecutor(executor);
    if (this.endIfEmpty(executor)) return;
    const { requests } = toContainerResources(this.resourcesIn(executor));
    this.#context.emit({ type: 'shrink', containerId: executor.containerId, requests });
    if (task.state === 'TASK_FINISHED') return;
    const message = `Task "${task.id}" of its group ended as ${task.state}`;
    for (const other of this.liveIn(executor))
      if (other.group === task.group) this.stop(other, { cause: 'kill', message });
  }

  #signal(task: TaskRecord, graceMs: number, withSigterm = true): void {
    const { containerId } = task;
    const destroy = () => this.#context.emit({ type: 'destroy', containerId });
    this.#escalations.get(task)?.();
    if (graceMs > 0 && withSigterm) this.#context.emit({ type: 'terminate', containerId });
    if (graceMs > 0) this.#escalations.set(task, this.#context.after(graceMs, destroy));
    else destroy();
  }

  #report(task: TaskRecord, news: News): void {
    task.state = news.state;
    if (this.#frameworks.members.has(task.frameworkId)) this.#updates.queue(task, news);
    this.#save(task);
  }

  /** Forgets it once there is nothing more to tell. */
  #save(task: TaskRecord): void {
    const isDone = isTerminal(task.state) && task.updates.length === 0;
    if (isDone) this.#known.delete(keyOf(task.frameworkId, task.id));
    this.#context.save('task', task.containerId, isDone ? null : task);
  }
}
