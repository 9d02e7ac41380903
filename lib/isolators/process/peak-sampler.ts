import type { Usage } from '../../metrics/usage.js';

const SHORTEST_MS = 10;
const USUAL_MS = 50;
/** A process takes some 10 µs to read, so this holds the cost near 0.5% of a core. */
const MS_PER_PROCESS = 2;

/** Keeps the highest resident memory seen. A failed sample is skipped. */
export class PeakSampler {
  peakBytes = 0;
  readonly #read: () => Promise<Usage>;
  readonly #interval: number | 'adaptive';
  readonly #started = performance.now();
  #timer: NodeJS.Timeout | undefined;
  #processes = 1;

  constructor(read: () => Promise<Usage>, interval: number | 'adaptive') {
    this.#read = read;
    this.#interval = interval;
    this.#timer = setTimeout(() => this.#sample(), this.#delay()).unref();
  }

  note({ memory, processes }: Usage): void {
    this.peakBytes = Math.max(this.peakBytes, memory?.rssBytes ?? 0);
    this.#processes = processes ?? this.#processes;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #delay(): number {
    if (this.#interval !== 'adaptive') return this.#interval;
    const byAge = Math.min(Math.max((performance.now() - this.#started) / 4, SHORTEST_MS), USUAL_MS);
    return Math.max(byAge, this.#processes * MS_PER_PROCESS);
  }

  async #sample(): Promise<void> {
    this.note(await this.#read().catch(() => ({})));
    if (this.#timer) this.#timer = setTimeout(() => this.#sample(), this.#delay()).unref();
  }
}
