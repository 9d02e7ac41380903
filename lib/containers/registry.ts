import { setImmediate as nextTurn } from 'node:timers/promises';
import { ignore } from '../common/promises.js';
import type { Container, ContainerOutcome } from './container.js';
import { parentOf, rootOf } from './ids.js';

/** The most terminations that are kept unread, so that an owner which never calls `wait` does not grow without bound. */
const MOST_UNCLAIMED = 1000;

interface ContainerRegistryHooks {
  terminated(outcome: ContainerOutcome): void;
  /** Deletes what is stored about a container. It must not reject. */
  erase(id: string): Promise<void>;
}

/**
 * A containerizer's containers. A top-level one's termination is kept until `wait` or `destroy` has claimed it,
 * and a nested one's for as long as its root's.
 */
export class ContainerRegistry {
  readonly live = new Map<string, Container>();
  /** The containers that could not be recovered, each with the reason. */
  readonly damaged = new Map<string, string>();
  readonly #unclaimed = new Map<string, ContainerOutcome>();
  /** Nested containers that have ended, by the id of their top-level container. */
  readonly #finishedNested = new Map<string, Map<string, ContainerOutcome>>();
  readonly #tidying = new Map<string, Promise<void>>();
  readonly #hooks: ContainerRegistryHooks;
  #mostUnclaimed = MOST_UNCLAIMED;

  constructor(hooks: ContainerRegistryHooks) {
    this.#hooks = hooks;
  }

  /** Raises that bound for the terminations that a recovery finds, since nobody could have read them yet. */
  makeRoomFor(terminations: number): void {
    this.#mostUnclaimed = Math.max(MOST_UNCLAIMED, terminations);
  }

  add(container: Container): void {
    const { id } = container;
    this.#drop(id);
    this.live.set(id, container);
    const finish = (outcome: ContainerOutcome) => {
      this.live.delete(id);
      this.addFinished(outcome);
      this.#hooks.terminated(outcome);
    };
    container.outcome.then(finish, ignore);
  }

  addFinished(outcome: ContainerOutcome): void {
    const { id } = outcome.termination;
    if (parentOf(id) !== undefined) {
      const family = this.#finishedNested.get(rootOf(id)) ?? new Map<string, ContainerOutcome>();
      this.#finishedNested.set(rootOf(id), family.set(id, outcome));
      return;
    }
    this.#unclaimed.set(id, outcome);
    const [oldest] = this.#unclaimed.keys();
    if (oldest !== undefined && this.#unclaimed.size > this.#mostUnclaimed) void this.forget(oldest);
  }

  finished(id: string): ContainerOutcome | undefined {
    return this.#unclaimed.get(id) ?? this.#finishedNested.get(rootOf(id))?.get(id);
  }

  /** Forgets an outcome that is about to be returned to a caller. Resolves when its record is gone. */
  async claim(outcome: ContainerOutcome): Promise<void> {
    const { id } = outcome.termination;
    if (this.#unclaimed.get(id) !== outcome) return this.tidied(id);
    // The caller gets to act on it before anything is erased.
    void this.tidy(id, () => nextTurn());
    await this.forget(id);
  }

  /** Drops an ended container and erases its record. What a failed destroy left on disk stays, for the next recovery. */
  async forget(id: string): Promise<void> {
    const failed = this.finished(id)?.failure;
    this.#drop(id);
    if (!failed) await this.tidy(id, () => this.#hooks.erase(id));
  }

  /** Runs `task`, which must not reject, after any earlier one for `id`. A new container of that id waits for it. */
  tidy(id: string, task: () => Promise<void>): Promise<void> {
    const done = this.tidied(id).then(task);
    this.#tidying.set(id, done);
    void done.then(() => this.#tidying.get(id) === done && this.#tidying.delete(id));
    return done;
  }

  tidied(id: string): Promise<void> {
    return this.#tidying.get(id) ?? Promise.resolve();
  }

  /** Resolves when nothing more will be written or erased. */
  async close(): Promise<void> {
    const families = [this.#unclaimed, ...this.#finishedNested.values()];
    await Promise.all(
      families.flatMap((family) => [...family.values()]).map(({ unsaved }) => unsaved?.close()),
    );
    await Promise.all(this.#tidying.values());
  }

  #drop(id: string): void {
    const isWithin = (other: string) => other === id || other.startsWith(`${id}.`);
    const family = this.#finishedNested.get(rootOf(id));
    const dropped = [...(family ?? [])].filter(([other]) => isWithin(other));
    for (const outcome of [...dropped.map(([, each]) => each), this.#unclaimed.get(id)]) {
      const unsaved = outcome?.unsaved;
      if (unsaved) void this.tidy(id, () => unsaved.discard());
    }
    this.#unclaimed.delete(id);
    this.#finishedNested.delete(id);
    for (const [other] of dropped) family?.delete(other);
    for (const other of this.damaged.keys()) if (isWithin(other)) this.damaged.delete(other);
  }
}
