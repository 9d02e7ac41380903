import { ignore } from '../../common/promises.js';
import type { Usage } from '../../metrics/usage.js';
import type { PeakRssPlan } from '../plan.js';

/** Adaptive sampling begins with the first, and slows to the second. */
export const [SHORTEST_MS, USUAL_MS] = [10, 50];
/** A process takes some 10 µs to read, so this holds the cost near 0.5% of a core. */
const MS_PER_PROCESS = 2;

const MOST_FAILED_SHARE = 0.1;

/** Keeps the highest resident memory seen. */
export class PeakSampler {
  readonly #read: () => Promise<Usage>;
  readonly #interval: number | 'adaptive';
  readonly #peakElsewhere: (() => number | undefined) | undefined;
  readonly #started = performance.now();
  #timer: NodeJS.Timeout | undefined;
  #processes = 1;
  #peakBytes = 0;
  #samples = 0;
  #failures = 0;

  constructor(read: () => Promise<Usage>, plan: Extract<PeakRssPlan, { method: 'sampled-rss' }>) {
    this.#read = read;
    this.#interval = plan.intervalMs;
    this.#peakElsewhere = plan.peakElsewhere;
    this.#timer = setTimeout(() => this.#sample(), this.#delay()).unref();
  }

  /** Absent if so many samples failed that the peak may well have been missed. */
  get peakBytes(): number | undefined {
    const peak = Math.max(this.#peakBytes, this.#peakElsewhere?.() ?? 0);
    return Number.isNaN(peak) || this.#failures > this.#samples * MOST_FAILED_SHARE ? undefined : peak;
  }

  note({ memory, processes }: Usage): void {
    this.#peakBytes = Math.max(this.#peakBytes, memory?.rssBytes ?? 0);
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
    if (this.#peakElsewhere?.() !== undefined) return;
    const usage = await this.#read().catch(ignore);
    this.#samples++;
    if (usage && !usage.unavailable?.processes) this.note(usage);
    else this.#failures++;
    if (this.#timer) this.#timer = setTimeout(() => this.#sample(), this.#delay()).unref();
  }
}
