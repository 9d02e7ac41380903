import type { Reason } from '../metrics/reasons.js';
import { loadAddon } from './addon.js';

/** native/perf/counter_spec.h has the same values, and says what they mean. */
export const CounterFlag = {
  excludeUser: 1 << 0,
  excludeKernel: 1 << 1,
  excludeHypervisor: 1 << 2,
  excludeIdle: 1 << 3,
  excludeHost: 1 << 4,
  excludeGuest: 1 << 5,
  pinned: 1 << 6,
  exclusive: 1 << 7,
  userModeWillDo: 1 << 8,
  unscaled: 1 << 9,
  fallback: 1 << 10,
} as const;

export interface CounterGroup {
  /** For each counter: the index of its event, type, config, config1, config2, flags. */
  readonly counters: BigUint64Array;
  /** Where to count a cgroup. */
  readonly cpus: readonly number[];
}

/** A cgroup's directory, or threads with what they go on to start: all of it by default. */
export type CounterTarget =
  | { readonly cgroup: string }
  | {
      readonly tasks: readonly number[];
      readonly startOnExec: boolean;
      readonly follows?: 'all' | 'threads' | 'nothing';
    };

export type CounterHandle = { readonly opaque: unique symbol };

export const snapshotLength = (eventCount: number) => 1 + 3 * eventCount;

export interface OpenedCounters {
  readonly handle: CounterHandle;
  /** For each event, why it failed to open, if it did. */
  readonly refusals: readonly (Reason | undefined)[];
  readonly userModeOnly: boolean;
  /** A group did not fit and was opened in parts. */
  readonly split: boolean;
}

/** Each call that gives a promise runs off the JavaScript thread, and none keeps the process alive. */
export interface PerfBinding {
  openCounters(
    target: CounterTarget,
    groups: readonly CounterGroup[],
    eventCount: number,
  ): Promise<OpenedCounters>;
  /**
   * The seconds since opening or the last `restart`, then each event's scaled value and its coverage.
   * The value is NaN if the event never got a counter. Last comes the number of times that a CPU came online
   * in that span, and went uncounted until the next read.
   */
  readCounters(handle: CounterHandle, restart: boolean): Promise<Float64Array>;
  /** Reads on the calling thread, and fills `snapshot` with totals: `snapshotLength` of them. */
  snapshotCounters(handle: CounterHandle, snapshot: Float64Array): void;
  /** What `readCounters` gives but for its last number, from the difference of two snapshots. */
  scaleCounts(handle: CounterHandle, span: Float64Array): Float64Array;
  /** The kernel's id for it. */
  callingThread(): number;
  /** Can be repeated. A read in progress keeps the descriptors until it returns. */
  closeCounters(handle: CounterHandle): Promise<void>;
}

export const perfBinding = () => loadAddon<PerfBinding>();
