import type { Entry } from '../../recording/entries.js';

const MOST_ENTRIES = 500;

/**
 * Holds entries back, and hands them on many at a time. Between two batches the workload pushes our code out of the
 * CPU's caches, so a summary that is made in fewer and longer steps costs much less.
 */
export class Backlog {
  readonly #consume: (entry: Entry) => void;
  readonly #entries: Entry[] = [];

  constructor(consume: (entry: Entry) => void) {
    this.#consume = consume;
  }

  add(entries: readonly Entry[]): void {
    // A recorder frees its readings once it has given them.
    for (const entry of entries)
      this.#entries.push(entry.type === 'readings' ? structuredClone(entry) : entry);
    if (this.#entries.length >= MOST_ENTRIES) this.flush();
  }

  flush(): void {
    for (const entry of this.#entries.splice(0)) this.#consume(entry);
  }
}
