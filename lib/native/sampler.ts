import type { Reason } from '../metrics/reasons.js';
import { loadAddon } from './addon.js';
import type { CgroupSources } from './cgroup.js';
import type { CounterGroup } from './perf.js';

export type SamplerHandle = { readonly brand: 'SamplerHandle' };

/** Where JavaScript leaves values for a sampler to pick up. */
export type PostboxHandle = { readonly brand: 'PostboxHandle' };

/** native/sampler/sampler.h says what each means. */
export interface SamplerOptions {
  readonly columns: number;
  readonly bufferBytes: number;
  readonly epochNs: bigint;
  readonly intervalNs: number;
  readonly ticksPerBatch: number;
  readonly deadlineNs: number;
  readonly patienceNs: number;
}

export interface ProcessScope {
  readonly pid: number;
  readonly descendants: boolean;
  readonly rootIsLauncher: boolean;
}

/** Metrics by name, and the column that each goes to. */
export interface MetricColumns {
  readonly metrics: readonly string[];
  readonly columns: readonly number[];
}

/** From `firstColumn`, each event has two columns: its total and its coverage. */
interface EventColumns {
  readonly groups: readonly CounterGroup[];
  readonly countsPerUnit: readonly number[];
  readonly firstColumn: number;
}

export type SourceSpec =
  | ({ kind: 'process' } & ProcessScope & MetricColumns)
  | { kind: 'pid'; pid: number }
  | ({ kind: 'cgroup'; cgroups: CgroupSources; directory: string } & MetricColumns)
  | ({ kind: 'host' } & MetricColumns)
  | { kind: 'posted'; postbox: PostboxHandle; columns: readonly number[] }
  | ({ kind: 'perf' } & (ProcessScope | { cgroup: string }) & EventColumns);

export interface TargetStatus {
  readonly target: number;
  /** By column: why it was last absent. */
  readonly absences: readonly (Reason | undefined)[];
  /** Empty unless the kernel names the target. */
  readonly name: string;
  readonly userModeOnly: boolean;
}

export interface Delivery {
  /** For n rows: n times, n ticks and n values of each column as doubles, then n targets as 32-bit words. */
  readonly table: ArrayBuffer;
  readonly statuses?: readonly TargetStatus[];
  readonly ended?: readonly number[];
}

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
  /** Its sources are read in this order. It ends when any of them does. */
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
