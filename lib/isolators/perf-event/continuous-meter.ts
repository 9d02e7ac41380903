import { withDeadline } from '../../common/deadline.js';
import { codeOf } from '../../common/errors.js';
import { keepingAlive } from '../../common/promises.js';
import { describeReason } from '../../metrics/reasons.js';
import type { Usage } from '../../metrics/usage.js';
import type { Counters } from '../../perf/counters.js';
import type { EventSet } from '../../perf/event-set.js';
import { describeFailure, whyFailed } from '../../perf/reasons.js';
import type { Warn } from '../isolator.js';
import { type Meter, toUsage } from './meter.js';

const HOTPLUG_CHECK_MS = 1000;

/** Counts from its creation on, and reads when asked. */
export class ContinuousMeter implements Meter {
  /** The number of times that a read has found a CPU online with no counters. */
  gaps = 0;
  /** The last moment at which every online CPU is known to have had counters. */
  checkedAt = performance.now();
  #uncountedMs = 0;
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

  /** A read in the `background` does not keep the process alive. */
  usage(background = false): Usage | Promise<Usage> {
    if (this.#closed) return this.#last ?? {};
    if (this.#whileStuck) return this.#whileStuck;
    if (this.#current === undefined) {
      this.#current = this.#read(background).finally(() => {
        this.#current = undefined;
      });
      return this.#current;
    }
    // The read under way began before this call, so it may miss the last of the counts.
    this.#queued ??= this.#current.then(() => {
      this.#queued = undefined;
      return this.usage(true);
    });
    return background ? this.#queued : keepingAlive(this.#queued);
  }

  /** Whether it has counters on every core type, and so notices any CPU that comes online. */
  get coversEveryCpu(): boolean {
    return this.counters.events.some(
      ({ encodings }) => encodings.length > 1 || (encodings.length === 1 && !encodings[0]?.coreType),
    );
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.counters.close();
  }

  #describeGaps(): string {
    return `${describeReason({ kind: 'cpu-hotplug' })} (at most ${Math.ceil(this.#uncountedMs / 100) / 10} s in all)`;
  }

  async #read(background: boolean): Promise<Usage> {
    const readAt = performance.now();
    const reading = this.counters.read();
    try {
      const counted = await withDeadline(reading, this.deadlineMs, 'reading perf counters', { background });
      if (counted.gaps > this.gaps) {
        this.#uncountedMs += performance.now() - this.checkedAt;
        this.warn(`its perf counts may be low: ${this.#describeGaps()}`);
      }
      this.gaps = counted.gaps;
      this.checkedAt = Math.max(this.checkedAt, readAt);
      const hotplug = this.gaps > 0 && { 'perf.cpuHotplug': this.#describeGaps() };
      this.#last = toUsage(
        { ...counted, unavailable: { ...counted.unavailable, ...hotplug } },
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

/**
 * A cgroup's counters are opened on a CPU that has come online only when they are read, and nobody may ask for
 * hours. So this reads the oldest meter each second, and all of them if that one has found such a CPU.
 */
export class HotplugWatch {
  /** Oldest first, each with its `gaps` as of the last check. */
  readonly #meters = new Map<ContinuousMeter, number>();
  #timer: NodeJS.Timeout | undefined;

  add(meter: ContinuousMeter): void {
    this.#meters.set(meter, 0);
    this.#timer ??= setTimeout(() => this.#check(), HOTPLUG_CHECK_MS).unref();
  }

  remove(meter: Meter): void {
    if (meter instanceof ContinuousMeter) this.#meters.delete(meter);
  }

  async #check(): Promise<void> {
    const startedAt = performance.now();
    for (const [witness, gaps] of this.#meters) {
      await witness.usage(true);
      if (witness.checkedAt < startedAt || !witness.coversEveryCpu) continue;
      const foundCpu = witness.gaps > gaps;
      for (const meter of [...this.#meters.keys()]) {
        if (foundCpu) await this.#refresh(meter);
        else meter.checkedAt = Math.max(meter.checkedAt, startedAt);
      }
      break;
    }
    this.#timer = this.#meters.size > 0 ? this.#timer?.refresh() : undefined;
  }

  async #refresh(meter: ContinuousMeter): Promise<void> {
    await meter.usage(true);
    if (this.#meters.has(meter)) this.#meters.set(meter, meter.gaps);
  }
}
