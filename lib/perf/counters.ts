import type { Method } from '../metrics/method.js';
import { describeReason } from '../metrics/reasons.js';
import type { PerfCount } from '../metrics/usage.js';
import type { CounterHandle, OpenedCounters, PerfBinding } from '../native/perf.js';
import type { PerfEvent } from './event.js';

type PerfMethod = `${Method}${'' | ', user mode only'}${'' | ', groups split'}`;

export const perfMethod = (scope: Method, { userModeOnly = false, split = false }): PerfMethod =>
  `${scope}${userModeOnly ? ', user mode only' : ''}${split ? ', groups split' : ''}`;

export interface PerfReading {
  readonly perf: Record<string, PerfCount>;
  /** By `perf.NAME`. */
  readonly unavailable: Record<string, string>;
  readonly durationSeconds: number;
  /** How many times a CPU came online, and went uncounted until the next read. Only a cgroup's counters miss one. */
  readonly gaps: number;
  /** Absent if no event could be opened. */
  readonly method: PerfMethod | undefined;
}

/** Open counters on one target. Calls can hang and do not keep the process alive, so give them a deadline. */
export class Counters {
  /** Those that could not be opened say why. */
  readonly events: readonly PerfEvent[];
  readonly #binding: PerfBinding;
  readonly #handle: CounterHandle;
  readonly #method: PerfMethod | undefined;

  constructor(binding: PerfBinding, opened: OpenedCounters, events: readonly PerfEvent[], onCgroup: boolean) {
    this.#binding = binding;
    this.#handle = opened.handle;
    this.events = events;
    if (events.every((event) => event.unavailable)) return;
    this.#method = perfMethod(onCgroup ? 'cgroup' : 'per-task', opened);
  }

  /** What was counted since opening, or since the last `restart`. */
  async read(): Promise<PerfReading> {
    return this.#describe(await this.#binding.readCounters(this.#handle, false));
  }

  /** Reads at once, on this thread. */
  snapshot(into: Float64Array): void {
    this.#binding.snapshotCounters(this.#handle, into);
  }

  /** From the difference of two snapshots. */
  readingOf(span: Float64Array): PerfReading {
    return this.#describe(this.#binding.scaleCounts(this.#handle, span));
  }

  #describe(numbers: Float64Array): PerfReading {
    const counts: [string, PerfCount][] = [];
    const unavailable: Record<string, string> = {};
    for (const [index, { name, measure, unavailable: reason }] of this.events.entries()) {
      const count = numbers[1 + 2 * index] ?? Number.NaN;
      if (reason !== undefined || Number.isNaN(count)) {
        unavailable[`perf.${name}`] = describeReason(reason ?? { kind: 'never-counted' });
        continue;
      }
      // Dividing keeps 1,100,000 ns from becoming 1.0999999999999999 ms.
      const value = measure ? Math.round(count) / (1 / measure.scale) : Math.round(count);
      counts.push([name, { value, unit: measure?.unit ?? 'count', coverage: numbers[2 + 2 * index] ?? 0 }]);
    }
    return {
      perf: Object.fromEntries(counts),
      unavailable,
      durationSeconds: numbers[0] ?? 0,
      gaps: numbers[1 + 2 * this.events.length] ?? 0,
      method: this.#method,
    };
  }

  async restart(): Promise<void> {
    await this.#binding.readCounters(this.#handle, true);
  }

  close(): Promise<void> {
    return this.#binding.closeCounters(this.#handle);
  }
}
