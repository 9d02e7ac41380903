import type { Frame } from '../../profile/model.js';
import { shortened } from '../dom.js';

/** A process, or one of its threads. */
export interface Task {
  readonly pid: number;
  readonly tid?: number;
  /** Only where processes had the same pid in turn: the time in which it was this one's. */
  readonly sinceSeconds?: number;
  readonly untilSeconds?: number;
}

/** A thread that was given no name has that of its process, which would say nothing. */
export function threadTitleOf(
  process: { pid: number; name?: string },
  { tid, name }: { tid: number; name?: string },
) {
  if (tid === process.pid) return 'main thread';
  return name === undefined || name === process.name ? `thread ${tid}` : `${shortened(name)} (${tid})`;
}

/** Whose samples are wanted. The process tree, the spikes and the profile share it, as all share the `TimeView`. */
export class ChosenTask {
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
