import { withDeadline } from '../../common/deadline.js';
import { codeOf } from '../../common/errors.js';
import type { Usage } from '../../metrics/usage.js';
import type { Counters } from '../../perf/counters.js';
import type { EventSet } from '../../perf/event-set.js';
import { describeFailure, whyFailed } from '../../perf/reasons.js';
import type { Warn } from '../isolator.js';
import { type Meter, toUsage } from './meter.js';

/** Counts from its creation with no gaps, and reads when asked. */
export class ContinuousMeter implements Meter {
  readonly #startedAt = Date.now();
  #last: Usage | undefined;
  #current: Promise<Usage> | undefined;
  #queued: Promise<Usage> | undefined;
  /** What to answer while a read that passed its deadline is still out. */
  #whileStuck: Usage | undefined;
  #closed = false;

  constructor(
    private readonly events: EventSet,
    private readonly counters: Counters,
    private readonly deadlineMs: number,
    private readonly warn: Warn,
  ) {}

  usage(): Usage | Promise<Usage> {
    if (this.#closed) return this.#last ?? {};
    if (this.#whileStuck) return this.#whileStuck;
    if (this.#current === undefined) {
      this.#current = this.#read().finally(() => {
        this.#current = undefined;
      });
      return this.#current;
    }
    // The read under way began before this call, so it may miss the last of the counts.
    this.#queued ??= this.#current.then(() => {
      this.#queued = undefined;
      return this.usage();
    });
    return this.#queued;
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.counters.close();
  }

  async #read(): Promise<Usage> {
    const reading = this.counters.read();
    try {
      this.#last = toUsage(
        await withDeadline(reading, this.deadlineMs, 'reading perf counters'),
        this.#startedAt,
      );
      return this.#last;
    } catch (error) {
      this.warn(`discarded a perf sample: ${describeFailure(error)}`);
      const fallback = this.#last ?? { unavailable: this.events.allUnavailable(whyFailed(error)) };
      if (codeOf(error) === 'DEADLINE_EXCEEDED') {
        this.#whileStuck = fallback;
        const resume = () => {
          this.#whileStuck = undefined;
        };
        reading.then(resume, resume);
      }
      return fallback;
    }
  }
}
