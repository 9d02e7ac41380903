import { loadAddon } from './addon.js';
import type { PostboxHandle, RowLayout, SourceSpec, TargetStatus } from './source.js';

export type SamplerHandle = { readonly brand: 'SamplerHandle' };

/** native/sampler/sampler.h says what each means. */
export interface SamplerOptions extends RowLayout {
  readonly bufferBytes: number;
  readonly epochNs: bigint;
  readonly intervalNs: number;
  readonly ticksPerBatch: number;
  readonly deadlineNs: number;
  readonly patienceNs: number;
}

export interface DeliveredStatus extends TargetStatus {
  readonly target: number;
  /** These two are only for a child. Its `pid` is 0 unless it is a thread. */
  readonly parent: number;
  readonly pid: number;
}

/** What has happened to the targets, or to their children of one family, which go by native numbers. */
export interface DeliveredTable {
  /** For n rows: n times, n ticks and n values of each column as doubles, then n targets as 32-bit words. */
  readonly rows: ArrayBuffer;
  readonly statuses?: readonly DeliveredStatus[];
  readonly ended?: readonly number[];
}

/** The table of the targets themselves, and then one for each family. */
export type Delivery = readonly [DeliveredTable, ...DeliveredTable[]];

export interface MonitorStats {
  /** Ticks that were taken. */
  samples: number;
  /** Ticks that were not taken, because the sampler woke late or the tick before ran long. */
  missed: number;
  /** Ticks that were taken, and overwritten before the consumer came for them. */
  dropped: number;
  /** Readings of one target that were late, or were skipped because its last one was still out. */
  discarded: number;
  /** Targets that began and ended while nobody came for a batch, and that the buffer had no room for. */
  droppedTargets?: number;
}

/** No call blocks, and none keeps the process alive. */
interface SamplerBinding {
  createSampler(options: SamplerOptions): SamplerHandle;
  startSampler(sampler: SamplerHandle): void;
  addTarget(sampler: SamplerHandle, target: number, sources: readonly SourceSpec[]): void;
  /** Reads it one last time, and reports its end. */
  removeTarget(sampler: SamplerHandle, target: number): void;
  /** Those whose end has yet to be taken, in the order in which they ended. */
  endedTargets(sampler: SamplerHandle): number[];
  /** Nothing more is delivered of them, not even their end or the rows that were read. */
  dropTargets(sampler: SamplerHandle, targets: readonly number[]): void;
  /** Resolves when a batch is due or the sampler has closed. One call at a time. */
  awaitSamples(sampler: SamplerHandle): Promise<void>;
  takeSamples(sampler: SamplerHandle): Delivery;
  samplerStats(sampler: SamplerHandle): MonitorStats;
  closeSampler(sampler: SamplerHandle): void;
  createPostbox(): PostboxHandle;
  /** Where a value is NaN, the number of its reason comes back in a `posted` one. */
  post(
    postbox: PostboxHandle,
    values: readonly number[],
    reasons: readonly number[],
    lifetimeMs: number,
  ): void;
}

export const samplerBinding = () => loadAddon<SamplerBinding>();
