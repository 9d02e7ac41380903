import type { Frame } from '../../profile/model.js';

/** A process, or one of its threads. */
export interface Task {
  readonly pid: number;
  readonly tid?: number;
  /** Only where processes had the same pid in turn: the time in which it was this one's. */
  readonly sinceSeconds?: number;
  readonly untilSeconds?: number;
}

/** Whose samples are wanted. The process tree, the spikes and the profile share it, as all share the `TimeView`. */
export class Subject {
  /** While it is undefined, everyone's are. */
  task: Task | undefined;
  readonly #listeners: ((culprit?: Frame) => void)[] = [];

  /** `culprit` is a function to point out. */
  choose(task: Task | undefined, culprit?: Frame): void {
    this.task = task;
    for (const listener of this.#listeners) listener(culprit);
  }

  onChoice(listener: (culprit?: Frame) => void): void {
    this.#listeners.push(listener);
  }
}
