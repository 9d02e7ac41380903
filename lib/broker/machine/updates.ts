import { definedOnly } from '../../common/objects.js';
import { isTerminal, type TaskStatus } from '../events.js';
import type { Cancel, Context } from './context.js';
import type { Frameworks } from './frameworks.js';
import type { TaskRecord } from './records.js';

const FIRST_RESEND_MS = 10_000;
const SLOWEST_RESEND_MS = 600_000;

export type News = Pick<TaskStatus, 'state'> & Partial<TaskStatus>;

/** Delivers each task's updates in order, and each until it is acknowledged. */
export class Updates {
  readonly #context: Context;
  readonly #frameworks: Frameworks;
  readonly #resends = new Map<TaskRecord, Cancel>();

  constructor(context: Context, frameworks: Frameworks) {
    this.#context = context;
    this.#frameworks = frameworks;
  }

  /** The broker's own word on a task. It is sent once. */
  tell(frameworkId: string, task: string | TaskRecord, news: News): void {
    const status = this.#statusOf(task, { source: 'SOURCE_MASTER', ...news });
    this.#frameworks.send(frameworkId, { type: 'update', status });
  }

  queue(task: TaskRecord, news: News): void {
    this.#context.count('updates');
    task.updates.push({ ...this.#statusOf(task, news), uuid: this.#context.newId() });
    if (task.updates.length === 1) this.send(task);
  }

  /** Returns whether `uuid` was the one awaited. */
  acknowledge(task: TaskRecord, uuid: string): boolean {
    if (task.updates.length === 0 || task.updates[0]?.uuid !== uuid) return false;
    task.updates.shift();
    this.send(task);
    return true;
  }

  /** Sends the oldest update, if there is one and the framework is connected. */
  send(task: TaskRecord, resendAfter = FIRST_RESEND_MS): void {
    this.#resends.get(task)?.();
    this.#resends.delete(task);
    const status = structuredClone(task.updates[0]);
    if (!status || !this.#frameworks.send(task.frameworkId, { type: 'update', status })) return;
    const again = () => this.send(task, Math.min(2 * resendAfter, SLOWEST_RESEND_MS));
    this.#resends.set(task, this.#context.after(resendAfter, again));
  }

  discard(task: TaskRecord): void {
    task.updates.length = 0;
    this.send(task);
  }

  #statusOf(task: string | TaskRecord, news: News): TaskStatus {
    const { clock, settings } = this.#context;
    const place = ({ id, executorId, containerId, pid }: TaskRecord) => ({
      taskId: id,
      executorId,
      containerId,
      sandbox: settings.sandboxOf(containerId),
      pid,
    });
    return definedOnly({
      ...(typeof task === 'string' ? { taskId: task } : place(task)),
      source: 'SOURCE_EXECUTOR',
      ...news,
      terminal: isTerminal(news.state),
      timestamp: clock.date(),
    });
  }
}
