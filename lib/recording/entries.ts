// What a recording holds, in memory. docs/recording.md has the same as a file format.
import type { WriteKind } from '../metrics/method.js';
import type { ProcessRow, ProcessSpan, ProcessTable } from '../metrics/process-table.js';
import type { ProfileChunk, ProfileMethod } from '../profile/model.js';
import type { Batch } from '../sampling/batch.js';
import type { Column } from '../sampling/columns.js';
import type { Target } from '../sampling/target.js';

export interface Header {
  /** The moment that `timeSeconds` counts from, in ISO 8601. */
  readonly startedAt: string;
  readonly host: string;
  readonly cpus: number;
  /** The scheduler's tick, by which CPU time advances. Version 1 does not have it. */
  readonly tickSeconds?: number;
  /** Only for `run`. */
  readonly command?: readonly string[];
  /** Those of the targets that are nobody's child. It is empty if only children were recorded. */
  readonly columns: readonly RecordedColumn[];
  /** One for each kind of child that was recorded. */
  readonly children?: readonly RecordedFamily[];
  /** Only if processes were recorded. */
  readonly processTable?: {
    /** It was expected to hold other users' command lines, so only its owner may read it, or what is made from it. */
    readonly isPrivate: boolean;
    /** Set if they are those of one cgroup. It is that target's name. */
    readonly cgroup?: string;
  };
  /** Only if stacks were sampled. */
  readonly profile?: ProfileMethod;
}

/** The children of one kind. A column may have the name of one of the parent's, and another interval. */
export interface RecordedFamily {
  /** As in the children's target notes: `cpu`, `disk`, `interface`, `thread` or `filesystem`. */
  readonly kind: string;
  readonly columns: readonly RecordedColumn[];
}

export interface RecordedColumn extends Column {
  readonly hasCoverage: boolean;
}

export interface RecordedTarget extends Omit<Target, 'kind'> {
  readonly kind: string;
  /** A child's parent, whose first note comes before the child's. */
  readonly parent?: number;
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

/** How a recorded run ended, and its totals, as its result has them. What was not measured is absent. */
export interface Outcome {
  /** Both are null if the exit status is unknown. */
  readonly exitCode: number | null;
  readonly signal: string | null;
  /** The limit that it ran into, such as `memory` or `timeout`. */
  readonly limitation: string | null;
  /** Says more about the limitation, or why the exit status is unknown. */
  readonly message?: string;
  readonly wallSeconds?: number;
  readonly cpuSeconds?: number;
  /** The most that its cgroup was charged, page cache included. Without a memory cgroup it is `peakRssBytes`. */
  readonly peakBytes?: number;
  /** It takes in the kernel's own peak of the largest process, so it can be higher than any reading. */
  readonly peakRssBytes?: number;
  readonly io?: { readonly readBytes: number; readonly writeBytes: number; readonly counts: WriteKind };
}

/** How the processes were found. */
export interface ProcessMethod extends Pick<ProcessTable, 'method' | 'fallbackReason'> {
  /** The recording has their use from this time on. */
  readonly fromSeconds: number;
}

/** What was lost between `fromSeconds` and the time of the note. */
export interface ProcessLosses {
  readonly fromSeconds: number;
  /** The kernel's records. */
  readonly records: number;
  /** Processes that both began and ended while the output was stalled. */
  readonly discarded: number;
  /** Why the processes could not be read. */
  readonly failure?: string;
}

/** Says what happened at a moment, or in a stretch of time. */
export interface Mark {
  readonly fromSeconds: number;
  readonly toSeconds?: number;
  /** This is users' text. */
  readonly text: string;
}

/** lib/recording/kinds.ts has a descriptor for each type. */
export type Note = { readonly timeSeconds: number } & (
  | ({ readonly type: 'target' } & RecordedTarget)
  | { readonly type: 'ended'; readonly id: number }
  | ({ readonly type: 'lost' } & Losses)
  | ({ readonly type: 'processMethod' } & ProcessMethod)
  | ({ readonly type: 'processSpan' } & ProcessSpan)
  | ({ readonly type: 'process' } & ProcessRow)
  | ({ readonly type: 'processesLost' } & ProcessLosses)
  | ({ readonly type: 'stacks' } & ProfileChunk)
  | { readonly type: 'profileWarning'; readonly message: string }
  | ({ readonly type: 'mark' } & Mark)
  | ({ readonly type: 'outcome' } & Outcome)
  | { readonly type: 'stopped'; readonly cost?: Cost }
);

export type TargetNote = Extract<Note, { type: 'target' }>;

/** Rows of one family. NaN is an absent value, and a column that is absent in every row may be left out. */
export interface Readings
  extends Pick<Batch, 'length' | 'timeSeconds' | 'ticks' | 'targetIds' | 'columns' | 'coverage'> {
  readonly type: 'readings';
  /** The kind of the children that these rows are of. Rows of targets that are nobody's child have none. */
  readonly childKind?: string;
}

export type Entry = Note | Readings;

/** Takes a recording's entries in order. */
export interface EntrySink {
  add(entry: Entry): void;
  finish(): void;
}

export const lastSecondsOf = (entry: Entry): number =>
  entry.type === 'readings' ? entry.timeSeconds.reduce((a, b) => Math.max(a, b), 0) : entry.timeSeconds;

export const coverageNameOf = (column: string) => `${column}.coverage`;

/** The columns of the children of one kind, or without a kind those of the other targets. */
export const columnsOf = ({ columns, children }: Header, childKind?: string): readonly RecordedColumn[] =>
  childKind === undefined ? columns : (children?.find(({ kind }) => kind === childKind)?.columns ?? []);

/** The columns of every family, each name once. Where families share a name, the first one's column stands for it. */
export function allColumnsOf({ columns, children = [] }: Header): RecordedColumn[] {
  const all = [...columns, ...children.flatMap((family) => family.columns)];
  return all.filter(({ name }, index) => all.findIndex((column) => column.name === name) === index);
}
