import { availableParallelism } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';

const SLOTS = Math.min(Math.max(availableParallelism(), 2), 4);
/** A task that takes longer is waiting, not working, and must not hold the others up. */
const SLOT_LEASE_MS = 250;

/** Admits a few tasks at a time, so that a thousand calls at once do not stall the event loop or swamp the CPUs. */
export class Pacer {
  readonly #waiting: (() => void)[] = [];
  #busy = 0;

  /** Resolves, in a later turn of the event loop, when the tasks that wait now have been admitted. */
  async caughtUp(): Promise<void> {
    await (this.#waiting.length > 0 ? this.run(async () => {}) : nextTurn());
  }

  async run<T>(task: () => Promise<T>): Promise<T> {
    if (this.#busy < SLOTS) this.#busy++;
    else await new Promise<void>((admit) => this.#waiting.push(admit));
    let holding = true;
    const release = () => {
      if (!holding) return;
      holding = false;
      clearTimeout(lease);
      const next = this.#waiting.shift();
      // Through the event loop, in case the tasks never yield to it themselves.
      if (next) setImmediate(next);
      else this.#busy--;
    };
    const lease = setTimeout(release, SLOT_LEASE_MS).unref();
    try {
      return await task();
    } finally {
      release();
    }
  }
}
