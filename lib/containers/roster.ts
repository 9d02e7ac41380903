import { ignore } from '../common/promises.js';
import type { Container, Outcome } from './container.js';
import { parentOf, rootOf } from './ids.js';

/** So that an owner that never asks how its containers ended does not grow without bound. */
const MOST_UNCLAIMED = 1000;

interface RosterHooks {
  terminated(outcome: Outcome): void;
  /** Deletes what is stored about a container. It must not reject. */
  erase(id: string): Promise<void>;
}

/**
 * A containerizer's containers. A top-level one's termination is kept until `wait` or `destroy` has claimed it,
 * and a nested one's for as long as its root's.
 */
export class Roster {
  readonly live = new Map<string, Container>();
  /** The reason for each. */
  readonly damaged = new Map<string, string>();
  readonly #unclaimed = new Map<string, Outcome>();
  /** By the id of their root. */
  readonly #finishedNested = new Map<string, Map<string, Outcome>>();
  readonly #tidying = new Map<string, Promise<void>>();
  readonly #hooks: RosterHooks;
  #mostUnclaimed = MOST_UNCLAIMED;

  constructor(hooks: RosterHooks) {
    this.#hooks = hooks;
  }

  /** Nobody has had the chance to ask for the terminations that a recovery finds. */
  makeRoomFor(terminations: number): void {
    this.#mostUnclaimed = Math.max(MOST_UNCLAIMED, terminations);
  }

  add(container: Container): void {
    const { id } = container;
    this.#drop(id);
    this.live.set(id, container);
    const finish = (outcome: Outcome) => {
      this.live.delete(id);
      this.addFinished(outcome);
      this.#hooks.terminated(outcome);
    };
    container.outcome.then(finish, ignore);
  }

  addFinished(outcome: Outcome): void {
    const { id } = outcome.termination;
    if (parentOf(id) !== undefined) {
      const family = this.#finishedNested.get(rootOf(id)) ?? new Map<string, Outcome>();
      this.#finishedNested.set(rootOf(id), family.set(id, outcome));
      return;
    }
    this.#unclaimed.set(id, outcome);
    const [oldest] = this.#unclaimed.keys();
    if (oldest !== undefined && this.#unclaimed.size > this.#mostUnclaimed) void this.forget(oldest);
  }

  finished(id: string): Outcome | undefined {
    return this.#unclaimed.get(id) ?? this.#finishedNested.get(rootOf(id))?.get(id);
  }

  /** Someone has received `outcome`. Resolves when its record is gone. */
  async claim(outcome: Outcome): Promise<void> {
    const { id } = outcome.termination;
    await (this.#unclaimed.get(id) === outcome ? this.forget(id) : this.tidied(id));
  }

  /** What a failed destroy left on disk stays there, for the next recovery to try again. */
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

  async allTidied(): Promise<void> {
    await Promise.all(this.#tidying.values());
  }

  #drop(id: string): void {
    const isWithin = (other: string) => other === id || other.startsWith(`${id}.`);
    this.#unclaimed.delete(id);
    this.#finishedNested.delete(id);
    for (const table of [this.damaged, this.#finishedNested.get(rootOf(id))]) {
      for (const other of table?.keys() ?? []) if (isWithin(other)) table?.delete(other);
    }
  }
}
