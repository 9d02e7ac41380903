import { setTimeout as sleep } from 'node:timers/promises';
import { withDeadline } from '../../common/deadline.js';
import { describeReason, type Reason } from '../../metrics/reasons.js';
import type { Usage } from '../../metrics/usage.js';
import type { Counters, PerfReading } from '../../perf/counters.js';
import type { EventSet } from '../../perf/event-set.js';
import { describeFailure, whyFailed } from '../../perf/reasons.js';
import type { Warn } from '../isolator.js';
import { type Meter, toUsage } from './meter.js';

/** Where a container's windows get their counters. */
export interface WindowSource {
  /** How many windows may be stuck in the kernel before no more are tried. It bounds threads and descriptors. */
  readonly mostStuck: number;
  begin(): Promise<Counters>;
  end(counters: Counters): Promise<void>;
  close(): Promise<void>;
}

/** Holds nothing between windows. Each has fresh counters, so one that hangs need not stop the next. */
export function cgroupWindows(events: EventSet, cgroup: string): WindowSource {
  return {
    mostStuck: 2,
    begin: () => events.open({ cgroup }),
    end: (counters) => counters.close(),
    close: async () => {},
  };
}

/** Inherited counters would lose the descendants if reopened, so a window is the difference of two reads. */
export function taskWindows(counters: Counters): WindowSource {
  return {
    mostStuck: 1,
    begin: () => counters.restart().then(() => counters),
    end: async () => {},
    close: () => counters.close(),
  };
}

const BACKGROUND = { background: true };

/** Serves a container's last good window. */
export class WindowedMeter implements Meter {
  /** How many windows have passed since the last good one. */
  missed = 0;
  #last: Usage;
  #closed = false;
  /** Windows whose counters are not yet released, each with the way to abandon it. */
  readonly #unfinished = new Map<AbortController, Promise<unknown>>();

  constructor(
    private readonly events: EventSet,
    private readonly source: WindowSource,
    private readonly warn: Warn,
    initial: Usage,
  ) {
    this.#last = initial;
  }

  usage(): Usage {
    return this.#last;
  }

  /** A window that fails or is late is discarded. */
  async sample(timestamp: number, durationMs: number, graceMs: number): Promise<void> {
    if (this.#closed) return;
    if (this.#unfinished.size >= this.source.mostStuck) return this.#discard({ kind: 'window-stuck' });
    const abandon = new AbortController();
    const { reading, released } = this.#count(durationMs, abandon.signal);
    this.#unfinished.set(
      abandon,
      released.then(() => this.#unfinished.delete(abandon)),
    );
    try {
      const counted = await withDeadline(reading, durationMs + graceMs, 'the window', BACKGROUND);
      if (counted.gaps > 0) {
        this.#discard({ kind: 'cpu-hotplug' });
      } else {
        this.#last = toUsage(counted, timestamp);
        this.missed = 0;
      }
    } catch (error) {
      abandon.abort();
      return this.#discard(whyFailed(error));
    }
    // Closing a tracepoint is slow, which is no reason to lose a sample.
    await withDeadline(released, graceMs, 'closing perf counters', BACKGROUND).catch((error) =>
      this.warn(describeFailure(error)),
    );
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const abandon of this.#unfinished.keys()) abandon.abort();
    await Promise.allSettled([this.source.close(), ...this.#unfinished.values()]);
  }

  #count(
    durationMs: number,
    signal: AbortSignal,
  ): { reading: Promise<PerfReading>; released: Promise<void> } {
    const begun = this.source.begin();
    const reading = begun
      .then((counters) => sleep(durationMs, counters, { signal, ref: false }))
      .then((counters) => counters.read());
    const release = async () => this.source.end(await begun);
    // A failure to begin is reported through `reading`.
    return { reading, released: reading.then(release, release).catch(() => {}) };
  }

  #discard(reason: Reason): void {
    if (this.#closed) return;
    this.missed++;
    const hasSample = Boolean(this.#last.perfWindow?.durationSeconds);
    if (!hasSample) this.#last = { ...this.#last, unavailable: this.events.allUnavailable(reason) };
    this.warn(`discarded a perf window: ${describeReason(reason)}`);
  }
}
