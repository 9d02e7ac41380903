// What a recording holds, in memory. docs/recording.md has the same as a file format.
import type { Batch } from '../sampling/batch.js';
import type { Column } from '../sampling/columns.js';
import type { Target } from '../sampling/target.js';

export interface Header {
  /** The moment that `timeSeconds` counts from, in ISO 8601. */
  readonly startedAt: string;
  readonly host: string;
  readonly cpus: number;
  /** Only for `run`. */
  readonly command?: readonly string[];
  readonly columns: readonly RecordedColumn[];
}

export interface RecordedColumn extends Column {
  readonly hasCoverage: boolean;
}

export interface RecordedTarget extends Omit<Target, 'kind'> {
  readonly kind: string;
}

export interface Losses {
  missed: number;
  dropped: number;
  discarded: number;
}

/** What the recorder itself used. */
export interface Cost {
  readonly wallSeconds: number;
  readonly cpuSeconds: number;
  readonly peakRssBytes: number;
}

export type Note = { readonly timeSeconds: number } & (
  | ({ readonly type: 'target' } & RecordedTarget)
  | { readonly type: 'ended'; readonly id: number }
  | ({ readonly type: 'lost' } & Losses)
  | { readonly type: 'stopped'; readonly cost?: Cost }
);

/** NaN is an absent value. A column of another schedule may be left out. */
export interface Readings
  extends Pick<Batch, 'length' | 'timeSeconds' | 'ticks' | 'targetIds' | 'columns' | 'coverage'> {
  readonly type: 'readings';
}

export type Entry = Note | Readings;

/** Takes a recording's entries in order. */
export interface EntrySink {
  add(entry: Entry): void;
  finish(): void;
}

export const coverageNameOf = (column: string) => `${column}.coverage`;
